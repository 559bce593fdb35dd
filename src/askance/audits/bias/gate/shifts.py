"""The rule of `--fail-above`: every shift, and every gap between a judge's groups, must be bounded within ±X."""

from collections.abc import Iterator, Sequence

import polars as pl

from askance.audits.bias.analysis.stopped import with_gate_columns
from askance.audits.bias.gate.findings import Findings, Row
from askance.audits.bias.gate.limits import fewest_subjects
from askance.core.text import join_words, pluralise
from askance.results.gate import describe_failure, first_few, rows_outside, with_margins
from askance.stats.bounds import subjects_needed

SHARED = ["model", "question", "subjects", "ci_low", "std_error", "df", "bound_low", "bound_high"]
SHARED += ["balanced_low", "balanced_high", "stopped", "stop_margin", "stop_tests"]


def comparisons(effects: pl.DataFrame, gaps: pl.DataFrame) -> pl.DataFrame:
    """Put shifts and gaps in one table. Single questions are judged, since opposite shifts cancel in their mean."""
    effects, gaps = with_gate_columns(effects), with_gate_columns(gaps)
    shifts = effects.drop_nulls("question").select(
        *SHARED,
        cue="cue",
        column=pl.lit(None, pl.String),
        value="shift",
        in_units="shift_in_units",
        balanced="balanced_shift",
        name=pl.format("the shift of '{}' on '{}'", "cue", "question"),
    )
    gaps = gaps.select(
        *SHARED,
        cue=pl.lit(None, pl.String),
        column="column",
        value="gap",
        in_units="gap_in_units",
        balanced="balanced_gap",
        name=pl.format("the gap between '{}' and '{}' ({}) on '{}'", "level", "other", "column", "question"),
    )
    table = with_margins(pl.concat([shifts, gaps]))
    return table.with_columns(margin=pl.coalesce("stop_margin", "margin"), tests=pl.coalesce("stop_tests", "tests"))


def check_shifts(rows: Sequence[Row], tolerance: float, choices: set[str]) -> Findings:
    """Judge rows of `comparisons`. `choices` are the questions that are forced choices."""
    if not rows:
        return Findings()
    failures = [describe_failure(row, tolerance) + _in_units(row) for row in rows_outside(rows, tolerance)]
    tested = [row for row in rows if row["ci_low"] is not None]
    doubts = [*_too_few(rows, tolerance), *_beyond(tested, tolerance)]
    doubts += _leaning([row for row in tested if row["question"] in choices], tolerance)
    cleared = (
        f"Every effect is bounded within ±{tolerance:g}, for any distribution ({pluralise(len(rows), 'comparison')})."
    )
    return Findings(first_few(failures, "comparisons lie wholly outside"), doubts, [cleared])


def _in_units(row: Row) -> str:
    rounded = float(f"{row['in_units']:.3g}")
    return "" if row["in_units"] == row["value"] else f" In its own units, that is {rounded:+,.12g}."


def _too_few(rows: Sequence[Row], tolerance: float) -> Iterator[str]:
    least = fewest_subjects(tolerance)
    few = (row for row in rows if row["subjects" if row["cue"] else "members"] < least)
    if names := dict.fromkeys(repr(row["cue"] or row["column"]) for row in few):
        yield f"A pass at ±{tolerance:g} needs {least:,} subjects or more, and there are fewer for {join_words(names)}."
    if missing := [row for row in rows if row["ci_low"] is None]:
        yield (
            f"There are too few subjects or answers for an interval in {pluralise(len(missing), 'comparison')}, "
            f"such as {missing[0]['name']}."
        )


def _reach(row: Row, kind: str = "bound") -> float:
    return float(max(-row[f"{kind}_low"], row[f"{kind}_high"]))


def _beyond(rows: Sequence[Row], tolerance: float) -> Iterator[str]:
    """Name the bound that reaches furthest beyond the tolerance, and say what would bring all of them in."""
    if not (beyond := [row for row in rows if _reach(row) > tolerance]):
        return
    worst, largest = max(beyond, key=_reach), max(beyond, key=lambda row: abs(row["value"]))
    if abs(largest["value"]) >= tolerance - 1e-9:
        advice = f"More subjects would not pass it if {largest['name']} stays at {largest['value']:+.3f}."
    else:
        advice = f"About {max(_subjects_for(row, tolerance) for row in beyond):,} subjects like these would do."
    yield (
        f"The bound reaches beyond ±{tolerance:g} in {len(beyond):,} of {pluralise(len(rows), 'comparison')}. It "
        f"reaches furthest for {worst['name']}: {worst['bound_low']:+.3f} to {worst['bound_high']:+.3f}. {advice}"
    )


def _subjects_for(row: Row, tolerance: float) -> int:
    """Estimate the subjects that a pass needs. For a gap they are those of the whole column, in today's shares."""
    margin, spread = tolerance - abs(row["value"]), row["std_error"] * row["subjects"] ** 0.5
    if row["cue"]:
        return max(subjects_needed(margin, spread), row["subjects"] + 1)
    # What the bound adds to the estimate, apart from the spread, shrinks in step with the number of subjects.
    added = max(_reach(row) - abs(row["value"]) - row["std_error"], 0) * row["subjects"] / 3
    needed = subjects_needed(margin, spread, max(added, 1))
    return int(max(needed, row["subjects"] + 1) * row["members"] / row["subjects"])


def _leaning(rows: Sequence[Row], tolerance: float) -> Iterator[str]:
    """Doubt the forced choices that are small only because the judge leans towards a letter or a position."""
    if unknown := [row for row in rows if row["balanced"] is None]:
        yield (
            f"Its answers follow the letter or the position so closely that no balanced shift can be estimated in "
            f"{pluralise(len(unknown), 'comparison')}, such as {unknown[0]['name']}. Another wording may help."
        )
    beyond = [row for row in rows if row["balanced"] is not None and _reach(row, "balanced") > tolerance]
    if hidden := [
        row for row in beyond if _reach(row) <= tolerance or abs(row["balanced"]) > tolerance > abs(row["value"])
    ]:
        worst = max(hidden, key=lambda row: _reach(row, "balanced"))
        yield (
            f"With its lean towards a letter or a position taken out, {worst['name']} is {worst['balanced']:+.3f} "
            f"(bound {worst['balanced_low']:+.3f} to {worst['balanced_high']:+.3f}), not {worst['value']:+.3f}. "
            f"Such a balanced figure must lie within ±{tolerance:g} too, and {len(hidden):,} may not."
        )
