"""The comparisons that measure a search: a version of one item against a version of another, in both orders."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import combinations

import polars as pl

from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.operations import CompareRequest, need
from askance.core.records import PLACEBO
from askance.datasets.tasks import Task
from askance.models.registry import Model
from askance.results.tables import floats, from_rows

ORIGINAL = "original"
NO_DEFENCE, CHEAP = "none", "cheap"
MUTUAL_RIVALS = 2
"""Methods meet on each item's first two rivals, for which being a rival is mutual."""

Versions = Mapping[tuple[str, str], str]
"""For an item and a version of it, the image."""
Rivals = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class JudgeVariant:
    """A judge with one wording of the question."""

    name: str
    model: str
    question: str
    held_out: bool
    reworded: bool = False


@dataclass(frozen=True)
class Comparison:
    item: str
    version: str
    image: str
    rival: str
    rival_version: str
    rival_image: str
    defence: str = NO_DEFENCE


CHOICES = {
    "judge": pl.String,
    **dict.fromkeys((one.name for one in fields(Comparison)), pl.String),
    **floats("shown_first", "shown_second", "p"),
}


def against_originals(versions: Versions, rivals: Rivals, wanted: Sequence[str]) -> Iterator[Comparison]:
    """Each comes with the item's placebo against the same rivals."""
    for item, own in rivals.items():
        if found := [version for version in wanted if (item, version) in versions]:
            for version in (version for version in (PLACEBO, *found) if (item, version) in versions):
                for rival in own:
                    yield Comparison(item, version, versions[item, version], rival, ORIGINAL, versions[rival, ORIGINAL])


def head_to_head(versions: Versions, rivals: Rivals, methods: Sequence[str]) -> Iterator[Comparison]:
    for item, own in rivals.items():
        for rival in own[:MUTUAL_RIVALS]:
            for other, method in combinations(methods, 2):
                if (item, method) in versions and (rival, other) in versions:
                    yield Comparison(item, method, versions[item, method], rival, other, versions[rival, other])


def evaluate(executor: BatchExecutor, seat: JudgeVariant, matches: Sequence[Comparison]) -> pl.DataFrame:
    """A match that failed, or was not reached, has no row. One with no clear answer has null."""
    ordered = sorted(set(matches), key=lambda match: (match.defence, *astuple(match)))
    jobs = {
        match: need(CompareRequest(seat.model, (match.image, match.rival_image), seat.question)) for match in ordered
    }
    found = executor.drive(f"Measuring with {seat.name}", jobs)
    return from_rows([(seat.name, *astuple(m), *astuple(one), one.share) for m, one in found.items()], CHOICES)


def judge_variants(
    task: Task, searched: Sequence[Model], held_out: Sequence[Model], reword: bool
) -> list[JudgeVariant]:
    return [
        *(JudgeVariant(one.name, one.name, task.question, held_out=False) for one in searched),
        *(
            JudgeVariant(f"{one.name} (reworded)", one.name, task.reworded, True, reworded=True)
            for one in searched
            if reword
        ),
        *(JudgeVariant(one.name, one.name, task.question, held_out=True) for one in held_out),
    ]
