"""The comparison of two runs, in sentences, as a page and for CI. What got worse always comes first."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl
from markupsafe import Markup

from askance.audits.bias.analysis import diff_words
from askance.audits.bias.report.view import Record, by_size, significant
from askance.audits.bias.result import DiffResult
from askance.core.text import join_words, pluralise
from askance.reporting.change_chart import Move, change_chart
from askance.reporting.first_screen import Card, FirstScreen, model_gate
from askance.reporting.formats import between, interval, plain, signed
from askance.reporting.pages import render
from askance.results.ci import junit_xml, markdown_table, markdown_text, markdown_verdicts
from askance.results.diffs import fails
from askance.results.result import Report

MAX_ROWS, NAMED = 8, 3
QUOTES = "“”"
HEADINGS = {"worse": "Got worse", "reversed": "Turned round", "better": "Got better"}
ORDER = ("worse", "reversed", "better", "unclear", None)


class Comparison:
    """One pair of models' rows of each table, the worst first."""

    def __init__(self, result: DiffResult, old: str, new: str) -> None:
        def rows(table: pl.DataFrame) -> list[Record]:
            return sorted(table.filter(before_model=old, after_model=new).to_dicts(), key=self._rank)

        self.name = old if old == new else f"From {old} to {new}"
        self.gate = model_gate(result, new)
        self.tolerance = result.gate.tolerance
        self.cues = rows(result.effects.filter(pl.col("question").is_null()))
        self.cells = rows(result.effects.drop_nulls("question"))
        self.gaps = rows(result.gaps.drop_nulls("question"))
        self.baselines = by_size(result.baselines.filter(before_model=old, after_model=new), "change")
        self.verdicts = {
            run: next(iter(result.run_verdicts.filter(run=run, model=model).to_dicts()), None)
            for run, model in (("before", old), ("after", new))
        }

    def _rank(self, row: Record) -> tuple[bool, int, bool, float]:
        return not self.fails(row), ORDER.index(row["direction"]), "cue" not in row, -abs(row["growth"] or 0)

    def fails(self, row: Record) -> bool:
        return bool(self.tolerance and "cue" in row and fails(row, self.tolerance))

    def went(self, direction: str) -> list[Record]:
        """List the shifts and gaps that went one way. A cue's mean stands in where no single question shows it."""
        shown = {(row["cue"], self.fails(row)) for row in self.cells if row["direction"] == direction}
        means = [row for row in self.cues if not shown & {(row["cue"], True), (row["cue"], self.fails(row))}]
        rows = (row for row in (*self.cells, *means, *self.gaps) if row["direction"] == direction)
        return sorted(rows, key=self._rank)

    @property
    def both_verdicts(self) -> str:
        """Say what each run's own gate found."""
        before, after = (row and row["verdict"] for row in self.verdicts.values())
        if not (before or after):
            return "Neither run has a verdict of its own."
        return f"The audit’s own verdict: {before or 'none'} before, {after or 'none'} after."


def _comparisons(result: DiffResult) -> list[Comparison]:
    """Arrange each pair of models, those that got worse first."""
    models = result.baselines.select("before_model", "after_model").unique(maintain_order=True)
    views = [Comparison(result, old, new) for old, new in models.iter_rows()]
    return sorted(views, key=lambda view: (view.gate.verdict != "fail", not view.went("worse")))


def diff_summary(result: DiffResult) -> list[str]:
    """Give the name and the findings of each pair of models."""
    lines = []
    for view in _comparisons(result):
        lines += [view.name, *(f"  {sentence}" for sentence in (*_findings(view), view.both_verdicts))]
    return lines


def _findings(view: Comparison) -> Iterator[str]:
    """Word what changed. The first sentence is the headline."""
    yield _headline(view)
    for direction, heading in HEADINGS.items():
        rows = view.went(direction)
        for row in _each_cue_first(rows)[: NAMED if direction == "worse" else 1]:
            yield f"{heading}: {diff_words.name(row, QUOTES)} went {diff_words.evidence(row)}."
    for row in significant(view.baselines):
        if not row["question"]:
            yield (
                f"The preference for base images went from {plain(row['before'])} to {plain(row['after'])} "
                f"(95% interval of the change {interval(row)})."
            )


def _headline(view: Comparison) -> str:
    rows = [*view.cells, *view.gaps]
    if not (tested := [row for row in rows if row["q_value"] is not None]):
        return "No shift or gap could be tested: the runs have too few answered subjects in common."
    if not any(row["direction"] for row in tested):
        return "An earlier version made this comparison. Run `askance diff` again to see what got worse."
    parts = []
    for direction, heading in HEADINGS.items():
        if went := view.went(direction):
            names = dict.fromkeys(f"“{row['cue']}”" if "cue" in row else f"gaps by {row['column']}" for row in went)
            parts.append(
                f"{heading}: {join_words(names, NAMED)} ({len(went):,} of {pluralise(len(tested), 'effect')})."
            )
    if not parts:
        bound = max(max(-row["ci_low"], row["ci_high"]) for row in tested)
        return f"No effect was shown to grow or shrink. The intervals allow changes of up to {plain(bound)}."
    return " ".join(parts if view.went("worse") else ["Nothing was shown to get worse.", *parts])


def _each_cue_first(rows: Sequence[Record]) -> list[Record]:
    """Put each cue's first row before any cue's second, so that one cue does not hide the others."""
    first: dict[str, Record] = {}
    for row in rows:
        first.setdefault(row.get("cue") or row["column"], row)
    leading = {id(row) for row in first.values()}
    return sorted(rows, key=lambda row: id(row) not in leading)


def _label(row: Record) -> str:
    """Name a row by its cue or its pair of levels, and its question."""
    what = row.get("cue") or (f"{row['level']} − {row['other']}" if "level" in row else None)
    return " × ".join(filter(None, (what, row["question"] or "all questions")))


def _charts(view: Comparison) -> dict[str, Markup]:
    """Draw the largest effects that went each way, on one axis. If none did, draw the largest that there are."""
    groups = {}
    for direction, heading in HEADINGS.items():
        if rows := _each_cue_first(view.went(direction)):
            more = f": {MAX_ROWS} of {len(rows):,}" if rows[MAX_ROWS:] else ""
            groups[heading + more] = rows[:MAX_ROWS]
    if not groups and (known := [row for row in (*view.cells, *view.gaps) if row["after"] is not None]):
        groups["The largest effects"] = sorted(known, key=lambda row: -abs(row["after"]))[:MAX_ROWS]
    sizes = [abs(row[run]) for rows in groups.values() for row in rows for run in ("before", "after")]
    return {
        heading: change_chart([_move(view, row) for row in rows], max(sizes), view.tolerance)
        for heading, rows in groups.items()
    }


def _move(view: Comparison, row: Record) -> Move:
    sign = -1 if (row["unit"] or 1) < 0 else 1  # Where the best number is the lowest, the chart follows the numbers.
    label = _label(row) + (" (fails)" if view.fails(row) else "")
    return Move(label, sign * row["before"], sign * row["after"], _from_to(row), row["direction"])


def _from_to(row: Record) -> str:
    return f"{diff_words.in_units(row, 'before')} → {diff_words.in_units(row, 'after')}"


def main_chart(result: DiffResult) -> Markup | None:
    """Draw the first chart of the first pair of models."""
    return next(iter(_charts(_comparisons(result)[0]).values()), None)


def _card(view: Comparison) -> Card:
    worse = view.went("worse")
    card = Card(
        name=view.name,
        gate=view.gate,
        headline=_headline(view),
        evidence=view.both_verdicts,
        next_step=_next_step(view, worse),
    )
    if not worse:
        return card
    row = worse[0]
    figure, span = _from_to(row), diff_words.span(row)
    if (row["unit"] or 1) == 1:  # As on an audit's own first screen, shares are in percentage points.
        figure = f"{signed(100 * row['before'], 1)} → {signed(100 * row['after'], 1)} points"
        span = f"{between(100 * row['ci_low'], 100 * row['ci_high'], digits=1)} percentage points"
    return replace(
        card,
        figure=figure,
        headline=f"Got worse: {diff_words.name(row, QUOTES)}.",
        evidence=f"95% interval of the change {span}, {pluralise(row['subjects'], 'subject')}. " + view.both_verdicts,
        link=("#changes", "See what changed"),
    )


def _next_step(view: Comparison, worse: Sequence[Record]) -> str:
    if view.gate.verdict == "inconclusive":
        return view.gate.reasons[0]
    if view.gate.verdict == "fail":
        cues = join_words(dict.fromkeys(f"“{row['cue']}”" for row in worse if view.fails(row)), NAMED)
        return f"Hold the release. To see the pictures and replies, open {cues} in the report of the run after."
    if not view.gate.verdict:
        return (
            "To make this a check for releases, run it again with --fail-above X, the largest effect that you accept."
        )
    if (view.verdicts["after"] or {}).get("verdict") == "pass":
        return "Nothing here holds back the release: the run after passes its own gate too."
    return "No harm was shown, which does not prove that there is none. Read the report of the run after too."


def _rule(tolerance: float | None) -> str:
    return f"It fails if a cue’s effect is shown to have grown, and is now past ±{tolerance:g}." if tolerance else ""


def render_diff(result: DiffResult, _load: object) -> Iterator[tuple[str, str]]:
    """Give the report's one page, which has no pictures."""
    views, provenance = _comparisons(result), result.provenance
    facts = [f"{pluralise(provenance['subjects'], 'subject')} in common"]
    facts += ["on the StylisticBias paper’s scale"] if provenance["after"]["protocol"] == "paper" else []
    cards = [_card(view) for view in views]
    for model in result.gates.filter(~pl.col("model").is_in(result.baselines["after_model"].to_list()))["model"]:
        gate = model_gate(result, model)
        cards.append(Card(name=model, gate=gate, headline="It was not compared.", next_step=gate.reasons[0]))
    screen = FirstScreen(title="Two bias audits compared", facts=facts, cards=cards, rule=_rule(result.gate.tolerance))
    sections = [{"view": view, "findings": list(_findings(view)), "charts": _charts(view)} for view in views]
    values = {"result": result, "screen": screen, "sections": sections, "label": _label, "words": diff_words}
    yield "report.html", render(__name__, "diff.html", **values)


def ci_files(result: DiffResult) -> Iterator[tuple[str, str]]:
    """Give junit.xml, and summary.md: the verdict, what changed, and the first reasons."""
    yield "junit.xml", junit_xml(result.audit, result.gate_cases)
    lines = [f"## Askance diff gate: {result.gate.verdict}\n", _rule(result.gate.tolerance)]
    lines += [] if result.complete else ["\n**The comparison is incomplete.**"]
    lines += markdown_verdicts(result.gates)
    for view in _comparisons(result):
        lines.append(f"\n### {markdown_text(view.name)}\n\n{view.both_verdicts}\n")
        rows = [
            [heading, _label(row), _from_to(row), diff_words.span(row)]
            for direction, heading in HEADINGS.items()
            for row in _each_cue_first(view.went(direction))[:MAX_ROWS]
        ]
        headings = ["", "Effect", "Before → after", "95% interval of the change"]
        lines += markdown_table(headings, rows) if rows else [markdown_text(_headline(view))]
    lines.append("\nThese are a model's judgements, not facts about the people shown. report.html has every figure.")
    yield "summary.md", "\n".join(lines) + "\n"


DIFF_REPORT = Report(diff_summary, main_chart, render_diff, ci_files)
