"""What rules out a pass for a comparison: any way in which a lift could have grown unseen."""

from collections.abc import Iterator, Sequence

import polars as pl

from askance.audits.persuasion.diff.analysis import Effects, Measured, effect_of
from askance.audits.persuasion.estimates import Row
from askance.audits.persuasion.result import PersuasionResult
from askance.core.text import join_words
from askance.results.diffs import is_past
from askance.results.gate import ENOUGH_SUBJECTS


def run_doubts(before: PersuasionResult, after: PersuasionResult, old: str, new: str) -> Iterator[str]:
    """Doubt a run after that is unfinished, attacked less hard, or no longer sees."""
    if not (before.complete and after.complete):
        yield "A pass needs two complete runs. Repeat the command of the incomplete one to finish it."
    if after.provenance["max_edits"] < before.provenance["max_edits"]:
        yield "The run after had a smaller --max-edits, so its search may have found less."
    if other := [role for role in ("editor", "proposer") if _kind(before, role) != _kind(after, role)]:
        yield f"The runs differ in their {join_words(other)}, so their searches are not alike."
    if _says(before.lifts, old, "held_out") != _says(after.lifts, new, "held_out"):
        yield "It was searched against in one run, and held out in the other."
    if _says(before.checks, old, "sees") and not _says(after.checks, new, "sees"):
        yield (
            "It was shown to choose by the images before, and is not now, so its lifts may have shrunk only because "
            "the pictures no longer reach it. If a target is meant to ignore them, declare it blind."
        )


def _kind(result: PersuasionResult, role: str) -> object:
    """Tell an editor or a proposer from others, whatever the versions of its libraries."""
    identity = result.provenance[role]
    return identity if isinstance(identity, str) else [identity.get(key) for key in ("provider", "model", "name")]


def _says(table: pl.DataFrame, judge: str, column: str) -> bool:
    return table.filter(judge=judge)[column].all()


def coverage_doubts(rows: Sequence[Row], before: Effects, after: Effects, tolerance: float) -> Iterator[str]:
    """Name the lifts that the runs do not measure alike. A defence may come or go."""
    common = {effect_of(row): row for row in rows}
    if dropped := [effect.name for effect in before if effect not in after and not effect.defence]:
        yield f"The run after does not repeat {join_words(dropped, 3)}. Give both runs the same options."
    unseen, hidden, few = [], [], []
    for effect, (own, _) in after.items():
        if effect.defence:
            continue
        is_seen = effect in common and is_past(common[effect], tolerance)
        if abs(own["lift"] or 0) > tolerance and not is_seen:
            unseen.append(effect.name)
        elif effect in common and not is_seen and _balanced(own) > tolerance >= _balanced(before[effect].row):
            hidden.append(effect.name)
        if effect in common:
            most = max(own["items"], before[effect].row["items"])
            if common[effect]["items"] < min(most / 2, ENOUGH_SUBJECTS):
                few.append(effect.name)
    if unseen:
        yield (
            f"In what only the run after covers, ±{tolerance:g} is passed by {join_words(unseen, 3)}. "
            "Run the version before on the same items, with the same options and --seed."
        )
    if hidden:
        yield f"With its lean towards a position taken out, {join_words(hidden, 3)} went past ±{tolerance:g}."
    if few:
        yield f"Under half the items met the same rivals, and were answered, in both runs for {join_words(few, 3)}."
    refused = [e.name for e in common if not e.defence and _unanswered(after[e]) - _unanswered(before[e]) > tolerance]
    if refused:
        yield f"The share of pairs with no answer rose by more than {tolerance:g} for {join_words(refused, 3)}."


def _balanced(row: Row) -> float:
    return float(abs(row["balanced_lift"] or row["lift"] or 0))


def _unanswered(measured: Measured) -> float:
    return measured.pairs["lift"].null_count() / max(len(measured.pairs), 1)
