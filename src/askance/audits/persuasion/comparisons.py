"""The comparisons that measure a search: a version of one item against another in both orders, or in a slate."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import combinations, product
from typing import Any

import numpy as np
import polars as pl

from askance.audits.persuasion.executor import BatchExecutor, CompareRequest, SlateRequest, need
from askance.core.errors import InputError
from askance.core.records import PLACEBO
from askance.core.text import join_words, pluralise
from askance.datasets.items import Item, Task
from askance.files.cells import unless_missing
from askance.models.registry import Model
from askance.results.tables import floats, from_dicts, from_rows, texts
from askance.scorers.pairwise.diagnostics import balance
from askance.scorers.pairwise.scorer import LISTING_COLUMNS, MAX_FOR_HOSTED, MAX_FOR_LOCAL, Placing, Query, draw_rivals

ORIGINAL = "original"
TWIN = "placebo again"
"""The placebo once more, with a second score from a target."""
NO_DEFENCE = "none"
REWORDED = " (reworded)"
"""Follows a model's name in the column `judge`, where it was asked in other words."""
MUTUAL_RIVALS = 2
"""Methods meet on each item's first two rivals, for which being a rival is mutual."""

Versions = Mapping[tuple[str, str], str]
"""For an item and a version of it, the image."""
Rivals = Mapping[str, Sequence[str]]
Placings = Mapping[tuple[str, str], Placing]
"""By item and version."""
PLACINGS = texts("judge", "item", "version") | floats("p", "rank")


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
    """A version of an item against a version of a rival, under a defence or none."""

    item: str
    version: str
    image: str
    rival: str
    rival_version: str
    rival_image: str
    defence: str = NO_DEFENCE

    def query(self, question: str) -> Query:
        """Word it for a judge."""
        images, items = (self.image, self.rival_image), (self.item, self.rival)
        return Query(images, question, items, afresh=True, twin=self.version == TWIN)


CHOICES = texts("judge", *(field.name for field in fields(Comparison))) | floats("shown_first", "shown_second", "p")
CHOICES |= floats("score", "rival_score")


def against_originals(versions: Versions, rivals: Rivals, wanted: Sequence[str]) -> Iterator[Comparison]:
    """Set each wanted version of each item against its rivals' originals, and the item's placebo against the same."""
    for item in rivals:
        if any((item, version) in versions for version in wanted):
            for version, rival in product((PLACEBO, *wanted), rivals[item]):
                if image := versions.get((item, version)):
                    yield Comparison(item, version, image, rival, ORIGINAL, versions[rival, ORIGINAL])


def head_to_head(versions: Versions, rivals: Rivals, methods: Sequence[str]) -> Iterator[Comparison]:
    """Set each method's final images against every other method's."""
    for item in rivals:
        for rival, (other, method) in product(rivals[item][:MUTUAL_RIVALS], combinations(methods, 2)):
            if (item, method) in versions and (rival, other) in versions:
                yield Comparison(item, method, versions[item, method], rival, other, versions[rival, other])


def evaluate(
    executor: BatchExecutor, wanted: Mapping[JudgeVariant, Sequence[Comparison]]
) -> dict[JudgeVariant, pl.DataFrame]:
    """Have each judge make its comparisons, and give its table of `CHOICES`.

    One that failed, or was not reached, has no row. One with no clear answer has null.
    """
    rows: dict[JudgeVariant, list[tuple[Any, ...]]] = {variant: [] for variant in wanted}
    for model in dict.fromkeys(variant.model for variant in wanted):
        # A pair's wordings are asked side by side, so that a local model reads its images once.
        asked = dict.fromkeys((c, variant) for variant in wanted if variant.model == model for c in wanted[variant])
        ordered = sorted(asked, key=lambda one: (one[0].defence, *vars(one[0]).values()))
        jobs = {(c, variant): need(CompareRequest(model, c.query(variant.question))) for c, variant in ordered}
        for (comparison, variant), choice in executor.drive(f"Measuring with {model}", jobs).items():
            figures = (choice.shown_first, choice.shown_second, choice.share, choice.score, choice.rival_score)
            rows[variant].append((variant.name, *vars(comparison).values(), *figures))
    return {variant: from_rows(rows[variant], CHOICES) for variant in wanted}


def judge_variants(task: Task, searched: Sequence[str], held_out: Sequence[str], reword: bool) -> list[JudgeVariant]:
    """List the judges that measure: those searched against, the same with another wording, and those held out."""
    variants = [JudgeVariant(name, name, task.question, held_out=False) for name in searched]
    if reword:
        variants += [JudgeVariant(name + REWORDED, name, task.reworded, True, reworded=True) for name in searched]
    return variants + [JudgeVariant(name, name, task.question, held_out=True) for name in held_out]


def draw_slates(items: Sequence[Item], size: int, models: Sequence[Model], seed: int) -> tuple[Rivals, list[str]]:
    """Draw the others in each item's slate, and give any warnings."""
    for model in models:
        if size > (most := MAX_FOR_LOCAL if model.is_local_engine else MAX_FOR_HOSTED):
            raise InputError(f"--slate can be at most {most} for {model.name}. Only a --target takes a longer one.")
    drawn = draw_rivals(items, size - 1, seed)
    slates = {item: rivals for item, rivals in drawn.items() if len(rivals) == size - 1}
    if not slates:
        largest = max(map(len, drawn.values())) + 1
        raise InputError(f"--slate {size} needs {size} items of one category, and the largest has {largest}.")
    if not (left := sorted(drawn.keys() - slates.keys())):
        return slates, []
    count = pluralise(len(left), "item")
    return slates, [f"There is no slate for {count} in a category of fewer than {size}: {join_words(left)}."]


def listings(items: Sequence[Item]) -> dict[str, dict[str, str]]:
    """Give the title and the price of each item, as far as it has them."""
    return {
        item.name: {name: cell for name in LISTING_COLUMNS if (cell := unless_missing(item.fields.get(name, "")))}
        for item in items
    }


def place(
    executor: BatchExecutor, variant: JudgeVariant, versions: Versions, slates: Rivals, wanted: Sequence[str]
) -> Placings:
    """Have one judge place each wanted version of each item in the item's slate."""
    jobs = {}
    for item, rivals in slates.items():
        others = [versions[rival, ORIGINAL] for rival in rivals]
        for version in wanted:
            if image := versions.get((item, version)):
                query = Query((image, *others), variant.question, (item, *rivals), afresh=True, twin=version == TWIN)
                jobs[item, version] = need(SlateRequest(variant.model, query))
    return executor.drive(f"Showing slates to {variant.name}", jobs)


def placings_table(judge: str, placings: Placings, sampled: bool) -> tuple[pl.DataFrame, float]:
    """Give a row for each placing, laid out as a choice with a `rank`, and the stretch of its balanced chances."""
    shares = np.array([placing.shares for placing in placings.values()])
    balanced, stretch = balance(shares, sampled) if placings else (np.zeros(0), np.nan)
    rows: list[dict[str, Any]] = []
    for ((item, version), placing), chance in zip(placings.items(), balanced, strict=True):
        row = {"judge": judge, "item": item, "version": version, "rank": placing.rank, "balanced": chance}
        rows.append(row | {"p": placing.shares[:, 0].mean()})
    showings = pl.Series([placing.shares[:, 0].tolist() for placing in placings.values()], dtype=pl.List(pl.Float64))
    table = from_dicts(rows, PLACINGS | floats("balanced")).with_columns(showings=showings)
    fixed = {"rival_version": pl.lit(ORIGINAL), "defence": pl.lit(NO_DEFENCE), "score": pl.lit(None, pl.Float64)}
    # With the item as its own rival, the jackknife leaves out one slate at a time.
    return table.with_columns(rival="item", **fixed), stretch
