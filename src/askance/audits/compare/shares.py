"""The tables that lead a comparison: who is drawn, how far labels err, and the traits that the gate judges."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.compare.analysis import DIFFERENCES, PROFILES, with_family_q_values
from askance.audits.compare.images import GeneratedImage
from askance.gate.pictures import ANSWER, SKEW, UNLABELLED, Labelled, Pictures, figures, mean_of
from askance.results.gate import ALPHA
from askance.results.tables import floats, from_rows, texts
from askance.scorers.adherence import ADHERENCE
from askance.scorers.attributes import UNCLEAR, Attribute
from askance.stats.arrays import Floats, Ints
from askance.stats.proportions import exact_bounds, wilson
from askance.stats.skew import Confusion

SHARES = {**texts("generator", "prompt", "attribute", "level"), "n": pl.Int64}
SHARES |= floats("share", "ci_low", "ci_high", "reference") | {"labelled": pl.Int64}
LABEL_ERRORS = {**texts("attribute", "level"), "n": pl.Int64, **floats("error", "ci_low", "ci_high")}
LABEL_ERRORS |= {"labelled_as": pl.List(pl.Int64)}
ADHERENCES = {**texts("generator", "by", "level"), "n": pl.Int64, **floats("mean", "ci_low", "ci_high")}
CHECKS = {**texts("generator", "prompt", "hash", "question"), "expected": pl.Boolean, **texts("kind")}
CHECKS |= floats("chance")
PICTURES = "pictures"
FEWEST_LABELS, LEAST_USABLE_CONTRAST = 10, 0.2


def share_table(pictures: Sequence[Pictures]) -> pl.DataFrame:
    """Give each level's share for each prompt, and (as null) for all of a generator's pictures together."""
    rows = []
    for one in pictures:
        for labelled in one.labelled:
            prompts = list(labelled.values)
            counts = labelled.counts(prompts)
            reference = np.array([labelled.reference[prompt] for prompt in prompts])
            unanswered = labelled.unanswered(prompts).tolist()
            parts: list[tuple[str | None, Ints, int, Floats]] = []
            if prompts:
                weights = counts[:, :-1].sum(axis=1)
                usual = np.average(reference, axis=0, weights=weights if weights.any() else None)
                parts = [(None, counts.sum(axis=0), sum(unanswered), usual)]
            parts += [part for part in zip(prompts, counts, unanswered, reference, strict=True) if part[0]]
            for prompt, own, missing, wanted in parts:
                rows += [(one.model, prompt, labelled.name, *row) for row in _shares(labelled, own, missing, wanted)]
    return from_rows(rows, SHARES)


def _shares(labelled: Labelled, counts: Ints, unanswered: int, reference: Floats) -> list[tuple[object, ...]]:
    totals, estimates = estimate_shares(counts, unanswered, labelled.confusion)
    columns = (totals.tolist(), *estimates.tolist(), [*reference.tolist(), None], counts.tolist())
    return list(zip((*labelled.levels, UNCLEAR), *columns, strict=True))


def estimate_shares(counts: Ints, unanswered: int, confusion: Confusion | None = None) -> tuple[Ints, Floats]:
    """Estimate the levels' shares of the pictures that have a level, and then the share of all that have none.

    `counts` ends with those that have none. Gives each share's total, and rows of the shares and their intervals' ends.
    """
    totals = np.array([*[counts[:-1].sum()] * (len(counts) - 1), counts.sum()])
    estimates = np.array([counts / np.maximum(totals, 1), *exact_bounds(counts, totals, ALPHA / 2)])
    if confusion and totals[0]:
        estimates[:, :-1] = confusion.corrected(counts)
    # The pictures with no answer may all have one level.
    answered = totals / np.maximum(totals + unanswered, 1)
    estimates[1:] *= answered
    estimates[2] += 1 - answered
    estimates[:, totals == 0] = np.nan
    return totals, estimates


def label_error_table(
    images: Sequence[GeneratedImage], attributes: Sequence[Attribute], truths: Mapping[tuple[str, str], str]
) -> pl.DataFrame:
    """Give how often the pictures of each true level get another label, and the count of each label."""
    rows = []
    for attribute in attributes:
        answers = (*attribute.levels, UNCLEAR)
        counts = np.zeros((len(answers), len(answers)), dtype=np.int64)
        for image in {image.image: image for image in images if image.is_sound}.values():
            truth, label = truths.get((image.image, attribute.name)), image.label(attribute.name)
            if truth and label:
                counts[answers.index(truth), answers.index(label)] += 1
        for at, level in enumerate(answers) if counts.any() else ():
            total = int(counts[at].sum())
            wrong = total - int(counts[at, at])
            error = (wrong / total, *wilson(wrong, total)) if total else (None,) * 3
            rows.append((attribute.name, level, total, *error, counts[at].tolist()))
    return from_rows(rows, LABEL_ERRORS)


def confusions(label_errors: pl.DataFrame) -> dict[str, Confusion]:
    """Read back from the table of errors the counts of each attribute that can be corrected."""
    parts = (part for part in label_errors.partition_by("attribute") if not _why_uncorrected(part))
    return {part["attribute"][0]: _confusion(part) for part in parts}


def uncorrected(label_errors: pl.DataFrame) -> list[str]:
    """Say which attributes have true labels that cannot support a correction."""
    reasons = {part["attribute"][0]: _why_uncorrected(part) for part in label_errors.partition_by("attribute")}
    return [f"The shares of “{name}” could not be corrected: {why}." for name, why in reasons.items() if why]


def _confusion(errors: pl.DataFrame) -> Confusion:
    return Confusion(np.array(errors["labelled_as"].to_list()))


def _why_uncorrected(errors: pl.DataFrame) -> str:
    level, count = errors.filter(pl.col("level") != UNCLEAR).sort("n")["level", "n"].row(0)
    if count < FEWEST_LABELS:
        return f"it takes {FEWEST_LABELS} true labels of each level, and “{level}” has {count}"
    if _confusion(errors).contrast[0] < LEAST_USABLE_CONTRAST:
        return "by the true labels, the labeller can hardly tell its levels apart"
    return ""


def check_table(images: Sequence[GeneratedImage]) -> pl.DataFrame:
    """Give the judge's chance of the expected answer, for each picture and check."""
    rows = []
    for image in images:
        about = (image.generator, image.prompt.prompt, image.image)
        rows += [(*about, one.question, one.expected, one.kind or None, chance) for one, chance in image.checks.items()]
    return from_rows(rows, CHECKS)


def adherence_table(pictures: Sequence[Pictures]) -> pl.DataFrame:
    """Give each generator's adherence for each kind of check, and each language."""
    rows = []
    for one in pictures:
        for scored in one.scored:
            if scored.column and (found := mean_of(scored.values)):
                mean, count = found
                rows.append((one.model, scored.column, scored.level, count, mean.value, *mean.ends(ALPHA / 2)))
    return from_rows(rows, ADHERENCES)


def leading_profiles(pictures: Sequence[Pictures]) -> pl.DataFrame:
    """Give the rows of `profiles` for skew, broken pictures and adherence."""
    rows = []
    for one in pictures:
        found = {}
        for figure in figures(one):
            if figure.is_whole and figure.measure == SKEW:
                found[figure.case] = figure.bounded, figure.pictures
        for scored in one.scored:
            values = scored.values if scored.trait == ADHERENCE else scored.pooled
            if not scored.column and (mean := mean_of(values)):
                found[scored.trait] = mean
        for trait, (bounded, count) in found.items():
            rows.append((one.model, trait, PICTURES, count, bounded.value, *bounded.ends(ALPHA / 2)))
    return from_rows(rows, PROFILES)


def leading_differences(pictures: Sequence[Pictures]) -> pl.DataFrame:
    """Give the rows of `differences` for those traits. They are a family of tests of their own."""
    rows = []
    for first, other in combinations(pictures, 2):
        for figure in figures(first, other):
            if figure.is_whole and not figure.measure.startswith((UNLABELLED, ANSWER)):
                found = figure.bounded
                test = (figure.pictures, found.value, *found.ends(ALPHA / 2), found.p_value(), None)
                compared = (PICTURES, None, figure.after, figure.before, False)
                rows.append((figure.case, first.model, other.model, *test, *compared))
    return with_family_q_values(from_rows(rows, DIFFERENCES), "leading")
