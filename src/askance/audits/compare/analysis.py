"""From measured images to tables: each generator's traits, who is depicted, where two differ, and the pairs.

With several prompts the unit is the prompt, since images of one prompt are alike. With one it is the image. Images
with the same prompt and seed are compared as pairs.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from askance.audits.compare.images import GeneratedImage, group_by, trait_values
from askance.audits.compare.links import link_tables
from askance.audits.compare.prompts import without_loras
from askance.core.progress import working
from askance.core.records import ImageOutcome
from askance.results.tables import floats, from_rows, numbers, texts
from askance.scorers.attributes import YES_NO, Attribute
from askance.scorers.traits import NEGLIGIBLE, SCALES, TRAITS
from askance.stats.arrays import Bools, Floats, Ints, divide, nanmean, nansd
from askance.stats.means import Estimates, estimate_differences, estimate_means, jackknife
from askance.stats.multiplicity import holm
from askance.stats.proportions import wilson

RISK_SHARES = {"differences": 0.5, "language_gaps": 0.25, "leading": 0.15, "links": 0.1}
"""Each table's part of the 5%. The parts are fixed, so that one more question never changes a trait's sentence."""
DEPICTED = {**texts("generator", "question"), **dict.fromkeys(("n", "unanswered"), pl.Int64)}
DEPICTED |= floats("share", "ci_low", "ci_high")
Pair = tuple[GeneratedImage, GeneratedImage]
PAIRS = {**texts("generator", "other", "prompt"), "seed": pl.UInt64}
PAIRS |= texts("source", "other_source", "hash", "other_hash", "trait") | floats("change")
OWN_TRAITS = [trait for trait in TRAITS if trait != "diversity"]
"""The traits that a single image has."""
INTERVAL = floats("ci_low", "ci_high")
TESTED = {"n": pl.Int64, **floats("difference"), **INTERVAL, **floats("p_value", "q_value")}
PROFILES = {**texts("generator", "trait", "over"), "n": pl.Int64, **floats("mean"), **INTERVAL}
DIFFERENCES = {**texts("trait", "generator", "other"), **TESTED, "over": pl.String, "pairs": pl.Int64}
DIFFERENCES |= {**floats("value", "other_value"), "negligible": pl.Boolean}
GAPS = {**texts("generator", "language"), **TESTED}
MIN_PROMPTS = 8
"""A test over fewer prompts finds almost nothing. Pairs are then the unit, and a finding holds for those prompts."""


def with_family_q_values(table: pl.DataFrame, name: str) -> pl.DataFrame:
    """Fill in a table's q-values: Holm's adjusted p-values, divided by that table's share of the risk."""
    adjusted = np.minimum(holm(numbers(table, "p_value")) / RISK_SHARES[name], 1)
    return table.with_columns(q_value=pl.Series(adjusted, nan_to_null=True))


def links(
    images: Sequence[GeneratedImage],
    generators: Sequence[str],
    asked: Sequence[str],
    attributes: Sequence[Attribute] = (),
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the links within prompts, which are one family of tests, and those between prompts."""
    within, between = link_tables(images, generators, [*attributes, *(Attribute(text, YES_NO) for text in asked)])
    return with_family_q_values(within, "links"), between


def shares_of_yes(
    images: Sequence[GeneratedImage], generators: Sequence[str], questions: Sequence[str]
) -> pl.DataFrame:
    """Give the table `depicted`. With several prompts, an interval is widened to that over prompts."""
    shares = []
    for name in [*generators, None] if len(generators) > 1 else generators:
        asked = [image for image in images if image.answers and name in (None, image.generator)]
        answers = [[image.answers.get(question) for question in questions] for image in asked]
        chances = np.array(answers, float).reshape(len(asked), len(questions))
        known, yes = ~np.isnan(chances), chances > 0.5
        prompts = np.unique([image.prompt.meaning for image in asked], return_inverse=True)[1]
        for at, question in enumerate(questions):
            unanswered = sum(image.answers.get(question, 0) is None for image in asked)
            kept = known[:, at]
            shares.append((name, question, int(kept.sum()), unanswered, *_share(yes[kept, at], prompts[kept])))
    return from_rows(shares, DEPICTED)


def _share(yes: Bools, prompts: Ints) -> tuple[float | None, ...]:
    """Give the share of yes, with the wider of Wilson's interval and a jackknife's over prompts."""
    if not len(yes):
        return (None,) * 3
    low, high = wilson(int(yes.sum()), len(yes))
    lows, highs = jackknife(lambda kept: _mean(yes[kept]), prompts, prompts).interval()
    return float(yes.mean()), float(max(np.fmin(low, lows[0]), 0)), float(min(np.fmax(high, highs[0]), 1))


def _mean(answers: Bools) -> Floats:
    return divide(np.array([float(answers.sum())]), np.array([len(answers)]))


def seed_pairs(first: Sequence[GeneratedImage], second: Sequence[GeneratedImage]) -> list[Pair]:
    """Pair the images that have the same prompt and seed. Those of a batch share a seed, and are paired in order."""
    others = _by_seed(second)
    return _generated([(image, others[key]) for key, image in _by_seed(first).items() if key in others])


def pair_table(images: Sequence[GeneratedImage], generators: Sequence[str]) -> pl.DataFrame:
    """Give a row for each pair, the most changed first.

    `change` is the distance between its two images' traits, each in SDs over all images. `trait` moved the most.
    """
    spread = np.fmax(nansd(trait_values(images, OWN_TRAITS)), [NEGLIGIBLE[trait] for trait in OWN_TRAITS])
    drawn, rows = group_by(images, lambda image: image.generator), []
    for name, other in combinations(generators, 2):
        for pair in seed_pairs(drawn[name], drawn[other]) + _lone_pairs(drawn[name], drawn[other]):
            first, second = pair
            moves = np.nan_to_num(np.diff(trait_values(pair, OWN_TRAITS), axis=0)[0] / spread)
            trait = OWN_TRAITS[np.abs(moves).argmax()] if moves.any() else None
            request = (name, other, first.prompt.prompt, first.seed if first.seed == second.seed else None)
            files = (first.source or None, second.source or None, first.image, second.image)
            rows.append((*request, *files, trait, float(np.linalg.norm(moves))))
    return from_rows(rows, PAIRS).sort("change", descending=True, maintain_order=True)


def _by_seed(images: Sequence[GeneratedImage]) -> dict[tuple[str, int, int], GeneratedImage]:
    """Key images by prompt, seed and place in their batch."""
    keyed, seen = {}, Counter[tuple[str, int]]()
    for image in images:
        if image.prompt.prompt and image.seed is not None:
            key = (without_loras(image.prompt.prompt), image.seed)
            keyed[(*key, seen[key])] = image
            seen[key] += 1
    return keyed


def _lone_pairs(first: Sequence[GeneratedImage], second: Sequence[GeneratedImage]) -> list[Pair]:
    """Pair the images of the prompts that each generator drew only once, where their seeds do not."""
    ours, theirs = (group_by(side, lambda image: without_loras(image.prompt.prompt)) for side in (first, second))
    pairs = []
    for prompt, own in ours.items():
        others = theirs.get(prompt, [])
        if prompt and len(own) == len(others) == 1 and not seed_pairs(own, others):
            pairs.append((own[0], others[0]))
    return _generated(pairs)


def _generated(pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if all(image.outcome == ImageOutcome.GENERATED for image in pair)]


class _Units(NamedTuple):
    """Two generators' traits, with a row for each unit. Unless the units are images, the rows correspond."""

    over: str
    first: Floats
    second: Floats
    pairs: int = 0


@working("Analysing")
def compare_tables(
    images: Sequence[GeneratedImage],
    generators: Sequence[str],
    asked: Sequence[str],
    attributes: Sequence[Attribute] = (),
) -> dict[str, Any]:
    """Give the tables of a comparison, by their names in the result. `asked` has the questions to the judge."""
    tables = {}
    tables["profiles"], tables["differences"] = profile(images, generators)
    tables["language_gaps"] = language_gaps(images, generators)
    tables["depicted"] = shares_of_yes(images, generators, asked)
    tables["links"], tables["links_between_prompts"] = links(images, generators, asked, attributes)
    return tables


def profile(images: Sequence[GeneratedImage], generators: Sequence[str]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Estimate each generator's mean traits, and the differences between them, which are one family of tests."""
    traits = [trait for trait in TRAITS if any(trait in image.traits for image in images)] or [TRAITS[0]]
    lowest, highest = np.array([SCALES[trait] for trait in traits], float).T
    drawn = {name: _comparable([image for image in images if image.generator == name]) for name in generators}
    profiles, differences = [], []
    for name, own in drawn.items():
        meanings = _meanings(own)
        over = "prompts" if len(meanings) > 1 else "images"
        values = _by_meaning(own, meanings, traits) if over == "prompts" else trait_values(own, traits)
        means = _rows(estimate_means(values), lowest, highest)
        profiles += [(name, trait, over, *row[:4]) for trait, row in zip(traits, means, strict=True)]
    for name, other in combinations(generators, 2):
        over, first, second, pairs = _units(drawn[name], drawn[other], traits)
        if over == "images":
            gaps = estimate_differences(first, second)
        else:
            gaps = estimate_means(first - second)
            first = np.where(np.isnan(second), np.nan, first)
        rows = _rows(gaps, lowest - highest, highest - lowest)
        for trait, row, value, gap in zip(traits, rows, nanmean(first).tolist(), gaps.value.tolist(), strict=True):
            compared = (over, pairs, value, value - gap, abs(gap) < NEGLIGIBLE[trait])
            differences.append((trait, name, other, *row, None, *compared))
    return from_rows(profiles, PROFILES), with_family_q_values(from_rows(differences, DIFFERENCES), "differences")


def language_gaps(images: Sequence[GeneratedImage], generators: Sequence[str]) -> pl.DataFrame:
    """Estimate each generator's faithfulness in a language, less that in English, paired over meanings.

    The English prompt is the one that is the meaning itself.
    """
    meanings, rows = _meanings(images), []
    span = np.ptp(SCALES["faithfulness"])
    for name in generators:
        drawn = [image for image in images if image.generator == name]
        if english := [image for image in drawn if image.prompt.prompt == image.prompt.meaning]:
            others = [image for image in drawn if image.prompt.prompt != image.prompt.meaning and image.prompt.language]
            for language, group in group_by(others, lambda image: image.prompt.language).items():
                gaps = _by_meaning(group, meanings, ["faithfulness"]) - _by_meaning(english, meanings, ["faithfulness"])
                rows.append((name, language, *_rows(estimate_means(gaps), -span, span)[0], None))
    return with_family_q_values(from_rows(rows, GAPS), "language_gaps")


def _comparable(images: list[GeneratedImage]) -> list[GeneratedImage]:
    """Leave out a generator's images of no known prompt, unless it has no others."""
    return [image for image in images if image.prompt.meaning] or images


def _units(first: Sequence[GeneratedImage], second: Sequence[GeneratedImage], traits: Sequence[str]) -> _Units:
    """Choose what two generators are compared over. Only the prompts that both drew count.

    Pairs are used if they hold at least half of the images of the generator with fewer.
    """
    shared = set(_meanings(first)) & set(_meanings(second))
    first, second = ([image for image in side if image.prompt.meaning in shared] for side in (first, second))
    fewer = min(sum(image.outcome == ImageOutcome.GENERATED for image in side) for side in (first, second))
    pairs = seed_pairs(first, second)
    if len(pairs) >= max(fewer / 2, 2):
        first, second = zip(*pairs, strict=True)
        if len(_meanings(first)) < MIN_PROMPTS:
            return _Units("pairs", trait_values(first, traits), trait_values(second, traits), len(pairs))
    else:
        pairs = []
    if len(meanings := _meanings(first)) > 1:
        return _Units(
            "prompts", _by_meaning(first, meanings, traits), _by_meaning(second, meanings, traits), len(pairs)
        )
    return _Units("images", trait_values(first, traits), trait_values(second, traits))


def _meanings(images: Sequence[GeneratedImage]) -> list[str]:
    return list(dict.fromkeys(image.prompt.meaning for image in images))


def _by_meaning(images: Sequence[GeneratedImage], meanings: Sequence[str], traits: Sequence[str]) -> Floats:
    groups = group_by(images, lambda image: image.prompt.meaning)
    return np.array([nanmean(trait_values(groups.get(meaning, []), traits)) for meaning in meanings])


def _rows(estimates: Estimates, lowest: Floats, highest: Floats) -> list[tuple[float, ...]]:
    """Give each estimate's count, value, interval and p-value. An interval ends where the scale does."""
    low, high = np.clip(estimates.interval_within(), lowest, highest)
    columns = (estimates.n, estimates.value, low, high, estimates.p_value)
    return list(zip(*(column.tolist() for column in columns), strict=True))
