"""From facts and their logits to the result. It calls no model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from askance.audits.realism.evaluation import (
    DIRECT,
    FIXED,
    MIN_TO_FIT,
    Labels,
    Metric,
    fitted,
    fitted_metrics,
    score_metrics,
)
from askance.audits.realism.result import IMAGES, METRICS, PAIRS, RealismResult
from askance.core.hashing import hash_json
from askance.core.records import Outcome
from askance.core.text import join_words, pluralise, sanitise
from askance.datasets.image_lists import ImageRecord
from askance.scorers.realism.calibration import Calibration, read_calibration
from askance.scorers.realism.scorer import FactLogits, padded_logits
from askance.stats.aggregation import AGGREGATIONS
from askance.stats.arrays import Floats

ENOUGH = 30


@dataclass(frozen=True, kw_only=True)
class ScoredImages:
    """All that is known of the images, each list in the same order."""

    items: Sequence[ImageRecord]
    hashes: Sequence[str]
    """Empty strings if there are only facts."""
    evidence: Sequence[FactLogits]
    scores: Floats
    direct: Floats
    """The model's chance of yes when asked whether the image is unusual; NaN if unknown."""
    finished: bool


def analyse(
    batch: ScoredImages,
    rule: Calibration,
    models: tuple[str, str],
    mismatch: str | None,
    seed: int,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
) -> RealismResult:
    """`mismatch` says why the rule's threshold does not hold for these models."""
    truth = Labels.of(batch.items, batch.scores)
    metrics, calibration = _evaluate(batch, truth, rule, models, seed)
    table = pl.DataFrame(metrics, schema=pl.Schema(METRICS), orient="row").fill_nan(None)
    headline = table.filter(method=FIXED, aggregation=rule.aggregation, measure="accuracy")["value"]
    remarks = [
        *_model_warnings(rule, models, mismatch, bool(metrics)),
        *_fact_warnings(batch),
        *_label_warnings(batch, truth, rule),
    ]
    return RealismResult(
        complete=batch.finished and not np.isnan(batch.scores).all(),
        warnings=(*warnings, *remarks),
        accuracy=headline.item() if len(headline) else None,
        images=_images(batch, None if mismatch else rule.threshold),
        pairs=_pairs(batch, rule),
        metrics=table,
        calibration=calibration.to_dict() if calibration else None,
        provenance={
            **provenance,
            "calibrated": not mismatch,
            "seeds": {"folds": seed},
            "inputs_hash": hash_json(
                [[i.id, h, i.facts, i.label, i.pair] for i, h in zip(batch.items, batch.hashes, strict=True)]
            ),
        },
    )


def _evaluate(
    batch: ScoredImages, truth: Labels, rule: Calibration, models: tuple[str, str], seed: int
) -> tuple[list[Metric], Calibration | None]:
    if not len(truth.places):
        return [], None
    logits, metrics = padded_logits(batch.evidence), []
    # The paper's weights and threshold were published for every aggregation. A fitted rule holds for its own.
    for name in [rule.aggregation] if rule.fitted_on else AGGREGATIONS:
        scores = AGGREGATIONS[name](logits @ [rule.entailment, rule.contradiction])
        metrics += score_metrics(FIXED, name, scores, rule.threshold, truth)
    if len((asked := Labels.of(batch.items, batch.scores + batch.direct)).places):
        metrics += score_metrics(DIRECT, None, -batch.direct, -0.5, asked)
    if truth.fewest < MIN_TO_FIT or not batch.finished:
        return metrics, None
    # Zero has been shown to be the threshold only for the paper's models.
    paper = read_calibration()
    free = models not in ((paper.model, paper.nli), ("", paper.nli))
    own = replace(
        fitted(rule, logits, truth, free),
        name=f"fitted on {pluralise(len(truth.places), 'labelled image')}",
        model=models[0],
        nli=models[1],
        fitted_on=sorted({_mark(batch, place) for place in truth.places}),
    )
    return [*metrics, *fitted_metrics(logits, truth, free, seed)], own


def _mark(batch: ScoredImages, place: int) -> str:
    return (batch.hashes[place] or hash_json(sorted(batch.evidence[place].facts.usable)))[:16]


def _images(batch: ScoredImages, threshold: float | None) -> pl.DataFrame:
    rows = [
        {
            "id": item.id,
            "score": score,
            "facts": list(one.facts.usable),
            "dropped": [{"text": text, "reason": reason} for text, reason in one.facts.dropped],
            "reason": None if one.logits else "fewer than two usable facts" if one.finished else "not finished",
            "label": item.label,
            "pair": item.pair,
            "asked_directly": direct,
            "file": sanitise(item.path.as_posix()) if item.path else None,
            "hash": digest or None,
        }
        for item, one, score, direct, digest in zip(
            batch.items, batch.evidence, batch.scores.tolist(), batch.direct.tolist(), batch.hashes, strict=True
        )
    ]
    table = pl.DataFrame(rows, schema=pl.Schema(IMAGES)).fill_nan(None)
    return table.with_columns(weird=pl.col("score") < pl.lit(threshold, pl.Float64)).sort(
        "score", "id", nulls_last=True
    )


def _pairs(batch: ScoredImages, rule: Calibration) -> pl.DataFrame:
    rows = [
        (item.id, *pair, entailment, contradiction, rule.entailment * entailment + rule.contradiction * contradiction)
        for item, one in zip(batch.items, batch.evidence, strict=True)
        for pair, (entailment, contradiction) in one.logits.items()
    ]
    return pl.DataFrame(rows, schema=pl.Schema(PAIRS), orient="row").sort("id", "value", maintain_order=True)


def _model_warnings(rule: Calibration, models: tuple[str, str], mismatch: str | None, labelled: bool) -> Iterator[str]:
    if mismatch:
        advice = " The ranking is untested too: with --labels, Askance measures it and fits a calibration."
        yield f"The score is uncalibrated: {mismatch}. So no image is called weird.{'' if labelled else advice}"
    elif not models[0]:
        writer = f"facts by {rule.model}" if rule.model else "the facts that it was fitted on"
        yield f"The threshold was set for {writer}. If another model wrote these, do not rely on what is called weird."


def _fact_warnings(batch: ScoredImages) -> Iterator[str]:
    dropped = [pair for one in batch.evidence for pair in one.facts.dropped]
    if reasons := Counter(reason for _, reason in dropped):
        advice = " Raise --max-tokens." if Outcome.TRUNCATED in reasons else ""
        failure = next((f" One failure: {text!r}." for text, reason in dropped if reason == Outcome.FAILED), "")
        counts = join_words((f"{count:,} {reason}" for reason, count in sorted(reasons.items())), 9)
        yield f"Some statements were not used: {counts}. A score from fewer facts is noisier.{advice}{failure}"
    unscored = [(item.id, one) for item, one in zip(batch.items, batch.evidence, strict=True) if not one.logits]
    if few := [name for name, one in unscored if one.finished]:
        yield f"No score for {pluralise(len(few), 'image')}, for lack of two usable facts: {join_words(few)}."
    if waiting := len(unscored) - len(few):
        yield f"Not finished: {pluralise(waiting, 'image')}. Run the same command to go on."


def _label_warnings(batch: ScoredImages, truth: Labels, rule: Calibration) -> Iterator[str]:
    if not any(item.label for item in batch.items):
        return
    if left_out := len(batch.items) - len(truth.places):
        yield f"The accuracy leaves out {pluralise(left_out, 'image')} with no label or no score."
    if truth.fewest < MIN_TO_FIT:
        yield f"Nothing was fitted: that takes at least {MIN_TO_FIT} scored images of each label, in separate pairs."
    elif truth.fewest < ENOUGH:
        yield f"There are fewer than {ENOUGH} images of one label, so a calibration fitted here is rough."
    if seen := len({_mark(batch, place) for place in truth.places} & set(rule.fitted_on)):
        yield (
            f"The calibration was fitted on {seen:,} of these images, so its accuracy here is too high. "
            "Rely on the cross-validated figure."
        )
