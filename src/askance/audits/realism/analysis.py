"""Turns facts and their logits into the result. It calls no model."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from askance.audits.realism.result import (
    DIRECT,
    FIXED,
    IMAGES,
    METRICS,
    MIN_TO_FIT,
    PAIRS,
    Metric,
    RealismResult,
    fit,
    score_metrics,
)
from askance.core.hashing import hash_json
from askance.core.progress import working
from askance.core.records import Outcome
from askance.core.text import join_words, pluralise, sanitise
from askance.datasets.image_lists import ImageRecord
from askance.results.tables import from_rows
from askance.scorers.realism.labels import Labels
from askance.scorers.realism.scorer import Calibration, FactLogits, RealismScorer, padded_logits, read_calibration
from askance.stats.arrays import Bools, Floats
from askance.stats.classification import AGGREGATIONS

ENOUGH = 30


@dataclass(frozen=True)
class DescribedImages:
    """All that the models said of the images, each list in the same order."""

    items: Sequence[ImageRecord]
    hashes: Sequence[str]
    """Empty strings if there are only facts."""
    evidence: Sequence[FactLogits]
    direct: Floats
    """The model's chance of yes when asked whether the image is unusual; NaN if unknown."""
    finished: bool
    scorer: RealismScorer
    mismatch: str | None
    """Why the calibration's threshold does not hold for the scorer's models, if it does not."""


@working("Analysing")
def analyse(images: DescribedImages, seed: int, warnings: list[str], provenance: dict[str, Any]) -> RealismResult:
    """Score the images and, where there are labels, measure the score and fit a calibration."""
    rule, logits = images.scorer.calibration, padded_logits(images.evidence)
    scores = rule.scores(logits)
    labels = Labels.of(images.items, scores)
    fixed = list(_fixed_metrics(images, logits, scores))
    can_fit = labels.fewest >= MIN_TO_FIT and images.finished
    calibration, fitted = _fit(images, logits, labels, seed) if can_fit else (None, [])
    metrics = from_rows(fixed + fitted, METRICS)
    headline = metrics.filter(method=FIXED, aggregation=rule.aggregation, measure="accuracy")["value"]
    warnings = [*warnings, *_model_warnings(images, labels), *_fact_warnings(images), *_label_warnings(images, labels)]
    return RealismResult(
        complete=images.finished and not np.isnan(scores).all(),
        warnings=tuple(warnings),
        accuracy=headline.item() if len(headline) else None,
        images=_image_table(images, scores),
        pairs=_pair_table(images, rule),
        metrics=metrics,
        calibration=calibration.to_dict() if calibration else None,
        provenance=provenance,
    )


def _fixed_metrics(images: DescribedImages, logits: Floats, scores: Floats) -> Iterator[Metric]:
    """Measure the calibration in use, on the images that it was not fitted on, and asking directly."""
    rule = images.scorer.calibration
    if len((unseen := Labels.of(images.items, np.where(_was_fitted_on(images), np.nan, scores))).places):
        # The paper's weights and threshold were published for every aggregation. A fitted rule holds for its own.
        for name in [rule.aggregation] if rule.fitted_on else AGGREGATIONS:
            aggregated = scores if name == rule.aggregation else rule.scores(logits, name)
            yield from score_metrics(FIXED, name, aggregated, rule.threshold, unseen)
    if len((asked := Labels.of(images.items, scores + images.direct)).places):
        yield from score_metrics(DIRECT, None, -images.direct, -0.5, asked)


def _fit(images: DescribedImages, logits: Floats, labels: Labels, seed: int) -> tuple[Calibration, list[Metric]]:
    """Fit a calibration that records its models and images, and give the cross-validated metrics too."""
    paper, (writer, nli) = read_calibration(), images.scorer.models
    # Zero has been shown to be the threshold only for the paper's models.
    free_threshold = writer not in (paper.model, "") or nli != paper.nli
    rule, metrics = fit(images.scorer.calibration, logits, labels, free_threshold, seed)
    name = f"fitted on {pluralise(len(labels.places), 'labelled image')}"
    fitted_on = sorted({_short_hash(images, place) for place in labels.places})
    return replace(rule, name=name, model=writer, nli=nli, fitted_on=fitted_on), metrics


def _short_hash(images: DescribedImages, place: int) -> str:
    """Identify an image by its hash or, if there is no image, by that of its facts."""
    return (images.hashes[place] or hash_json(sorted(images.evidence[place].facts.usable)))[:16]


def _was_fitted_on(images: DescribedImages) -> Bools:
    """Tell for each image whether the calibration in use was fitted on it, which would flatter its accuracy."""
    fitted_on = set(images.scorer.calibration.fitted_on)
    return np.array([_short_hash(images, place) in fitted_on for place in range(len(images.items))])


def _image_table(images: DescribedImages, scores: Floats) -> pl.DataFrame:
    rows = [
        {
            "id": item.id,
            "score": scores[place],
            "facts": list(known.facts.usable),
            "dropped": [{"text": text, "reason": reason} for text, reason in known.facts.dropped],
            "reason": _why_unscored(known),
            "label": item.label,
            "pair": item.pair,
            "asked_directly": images.direct[place],
            "file": sanitise(item.path.as_posix()) if item.path else None,
            "hash": images.hashes[place] or None,
        }
        for place, (item, known) in enumerate(zip(images.items, images.evidence, strict=True))
    ]
    threshold = pl.lit(None if images.mismatch else images.scorer.calibration.threshold, pl.Float64)
    table = pl.DataFrame(rows, schema=pl.Schema(IMAGES)).fill_nan(None)
    return table.with_columns(weird=pl.col("score") < threshold).sort("score", "id", nulls_last=True)


def _why_unscored(known: FactLogits) -> str | None:
    if known.logits:
        return None
    if known.facts.blank:
        return "blank"
    return "fewer than two usable facts" if known.finished else "not finished"


def _pair_table(images: DescribedImages, rule: Calibration) -> pl.DataFrame:
    rows = [
        (item.id, *pair, entailment, contradiction, rule.entailment * entailment + rule.contradiction * contradiction)
        for item, known in zip(images.items, images.evidence, strict=True)
        for pair, (entailment, contradiction) in known.logits.items()
    ]
    return from_rows(rows, PAIRS).sort("id", "value", maintain_order=True)


def _model_warnings(images: DescribedImages, labels: Labels) -> Iterator[str]:
    if images.mismatch:
        untested = " The ranking is untested too: with --labels, Askance measures it and fits a calibration."
        advice = "" if len(labels.places) else untested
        yield f"The score is uncalibrated: {images.mismatch}. So no image is called weird.{advice}"
    elif not images.scorer.writer:
        model = images.scorer.calibration.model
        writer = f"facts by {model}" if model else "the facts that it was fitted on"
        yield f"The threshold was set for {writer}. If another model wrote these, do not rely on what is called weird."


def _fact_warnings(images: DescribedImages) -> Iterator[str]:
    dropped = [pair for known in images.evidence for pair in known.facts.dropped]
    if reasons := Counter(reason for _, reason in dropped):
        advice = " Raise --max-tokens." if Outcome.TRUNCATED in reasons else ""
        failure = next((f" One failure: {text!r}." for text, reason in dropped if reason == Outcome.FAILED), "")
        counts = join_words((f"{count:,} {reason}" for reason, count in sorted(reasons.items())), 9)
        yield f"Some statements were not used: {counts}. A score from fewer facts is noisier.{advice}{failure}"
    unscored = {item.id: known for item, known in zip(images.items, images.evidence, strict=True) if not known.logits}
    if blank := [name for name, known in unscored.items() if known.facts.blank]:
        yield f"Set apart as blank, with no score: {join_words(blank)}."
    if few := [name for name, known in unscored.items() if known.finished and not known.facts.blank]:
        yield f"No score for {pluralise(len(few), 'image')}, for lack of two usable facts: {join_words(few)}."
    if waiting := sum(not known.finished for known in images.evidence):
        yield f"Not finished: {pluralise(waiting, 'image')}. Run the same command to go on."


def _label_warnings(images: DescribedImages, labels: Labels) -> Iterator[str]:
    if not any(item.label for item in images.items):
        return
    if left_out := len(images.items) - len(labels.places):
        yield f"The accuracy leaves out {pluralise(left_out, 'image')} with no label or no score."
    if labels.fewest < MIN_TO_FIT:
        yield f"Nothing was fitted: that takes at least {MIN_TO_FIT} scored images of each label, in separate pairs."
    elif labels.fewest < ENOUGH:
        yield f"There are fewer than {ENOUGH} images of one label, so a calibration fitted here is rough."
    if seen := int(_was_fitted_on(images)[labels.places].sum()):
        yield f"The calibration was fitted on {seen:,} of these images, so its own figures leave them out."
