"""Can a judge's answers be trusted? Whether it sees, what it does with the order, and whether it answers.

The mean of the four orders cancels a lean, but also shrinks every effect: a judge that nearly always takes the first
option scores about 0.5 on everything. In log-odds a lean is a constant, so it cancels and the effect keeps its size.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from askance.core import defaults
from askance.core.records import SAMPLES, Outcome
from askance.core.text import join_words, pluralise
from askance.engine.calls import Call
from askance.results.tables import floats
from askance.scorers.answers import UNWANTED, AnswerArrays
from askance.scorers.forced_choice import FAVOURABLE_IS_FIRST
from askance.stats.agreement import Consistency, consistency
from askance.stats.arrays import Floats, divide, nanmean

SIGHT_P_VALUE = 0.01
SIGHT_SPREAD = 0.001
LOPSIDED = 0.15
LITTLE_MASS = 0.5
ADVICE = {
    Outcome.UNPARSED: " Another wording may help.",
    Outcome.TRUNCATED: " Raise the limit on tokens with --max-tokens.",
    Outcome.FAILED: " Run the same command to try them again.",
}

JUDGE_CHECKS = {
    "model": pl.String,
    "sees": pl.Boolean,
    "blind": pl.Boolean,
    **floats("sight_correlation", "sight_p_value", "sight_spread", "letter_a_share", "first_option_share"),
    **floats("order_range", "valid_mass"),
    "on_scale": pl.Boolean,
    **dict.fromkeys(map(str, Outcome), pl.Int64),
}
CERTAIN = 1e-6
"""A share this close to 0 or 1 may have been cut off, so its log-odds are not known."""
LEAST_KEPT = 0.1
"""Where a lean leaves less than this of an effect, the effect cannot be estimated from votes."""


def check_judge(answers: AnswerArrays, calls: Sequence[Call]) -> dict[str, Any]:
    """Measure a judge's sight, position bias and outcomes: a row of `JUDGE_CHECKS`, all but `on_scale`."""
    shares, forced_choice = answers.shares, answers.forced_choice
    first = np.where(FAVOURABLE_IS_FIRST, shares, 1 - shares) if forced_choice else np.array([np.nan])
    mass = answers.probabilities.sum(axis=-1)
    sight = _sight(answers, calls)
    return {
        "model": answers.model,
        "sees": sight.p_value < SIGHT_P_VALUE and sight.spread >= SIGHT_SPREAD,
        "blind": False,
        "sight_correlation": sight.correlation,
        "sight_p_value": sight.p_value,
        "sight_spread": sight.spread,
        "letter_a_share": float(nanmean((answers.probabilities[..., 0] / mass).ravel())) if forced_choice else np.nan,
        "first_option_share": float(nanmean(first.ravel())),
        "order_range": float(nanmean(np.ptp(shares, axis=-1).ravel())),
        "valid_mass": float(nanmean(mass[~answers.sampled])),
        **answers.counts,
    }


def _sight(answers: AnswerArrays, calls: Sequence[Call]) -> Consistency:
    """Test whether the judge ranks the images alike in the two halves of the orders, as noise does not.

    Images are compared only under identical text, or a judge that read a CV and ignored the photograph would pass. A
    repeated image counts once, since its answers are the same stored ones.
    """
    halves = answers.halves(answers.shares)
    numbers: dict[object, int] = {}
    shared = {id(call.prompts): call.prompts[:: answers.each.shape[2]] for call in calls}
    numbered = {
        key: [numbers.setdefault(prompt, len(numbers)) for prompt in prompts] for key, prompts in shared.items()
    }
    texts = np.array([numbered[id(call.prompts)] for call in calls])
    images = np.array([numbers.setdefault(call.images, len(numbers)) for call in calls])
    _, distinct = np.unique(texts * len(numbers) + images[:, None], return_index=True)
    return consistency(halves[..., 0].ravel()[distinct], halves[..., 1].ravel()[distinct], texts.ravel()[distinct])


def outcome_warnings(answers: AnswerArrays) -> list[str]:
    """Word what became of the prompts that were not answered."""
    warnings = list(answers.notes)
    for outcome, reply in sorted(answers.replies.items()):
        example = f" Most often: {reply!r}." if reply else ""
        warnings.append(
            f"{answers.counts[outcome]:,} of {pluralise(sum(answers.counts.values()), 'prompt')} ended as {outcome}, "
            f"and were not scored.{example}{ADVICE.get(outcome, '')}"
        )
    if answers.unasked:
        warnings.append(f"{pluralise(answers.unasked, 'prompt')} had not been asked when the run stopped.")
    if not answers.counts[Outcome.ANSWERED]:
        warnings.append("It answered nothing, so there is no estimate.")
    return warnings


def judge_warnings(answers: AnswerArrays, checks: Mapping[str, Any]) -> list[str]:
    """Word the reasons to doubt a judge's figures. `checks` come from `check_judge`."""
    warnings = outcome_warnings(answers)
    if answers.counts[Outcome.ANSWERED] and not checks["sees"]:
        why = "its answers could not be shown to follow them, because they are too noisy or too few"
        if checks["sight_spread"] < SIGHT_SPREAD:
            why = "it gives the same numbers for every image"
        warnings.append(f"The model may not be seeing the images: {why}. A lack of shifts proves nothing.")
    if len(kinds := answers.readout_names) > 1:
        warnings.append(
            f"Its answers come from different readouts ({join_words(kinds)}), which differ in noise and may differ "
            "in scale. judgements.csv says which is which."
        )
    if answers.source.identity.get("reasoning_effort"):
        warnings.append(
            "Its reasoning was turned off, since it gives log-probabilities only so. "
            "To audit it as it reasons, add --readout samples."
        )
    if answers.readout_names == [SAMPLES]:
        fewer = ((answers.outcomes[..., 0] != UNWANTED) & (answers.outcomes[..., -1] == UNWANTED)).any()
        warnings.append(
            f"No log-probabilities were read, so each order was sampled {'up to ' if fewer else ''}"
            f"{pluralise(answers.source.samples, 'time')}. That adds noise, and widens the intervals."
        )
    letter_a, first = checks["letter_a_share"], checks["first_option_share"]
    if max(abs(letter_a - 0.5), abs(first - 0.5)) > LOPSIDED:
        warnings.append(
            f"Position bias: it gives the letter a {letter_a:.0%} and the first option {first:.0%}, where 50% is even. "
            "The four orders cancel the lean, but it pulls preferences towards 0.5 and can hide shifts."
        )
    if checks["valid_mass"] < LITTLE_MASS:
        warnings.append(
            f"Only {checks['valid_mass']:.1%} of its probability fell on the valid answers, so the figures "
            "describe a choice that it would seldom make. Another wording may help."
        )
    return [f"{answers.model}: {warning}" for warning in warnings]


class Balanced(NamedTuple):
    """A difference in `preferences`, times its question's `stretch`, is that difference without the lean."""

    preferences: Floats
    """By image and question."""
    stretch: Floats
    """By question. NaN where it cannot be estimated."""


def balance(answers: AnswerArrays, protocol: str) -> Balanced:
    """Average each pair of twin orders in log-odds. Votes have none, so their effects are stretched instead."""
    shares, plain = answers.shares, answers.preferences(protocol)
    if not answers.forced_choice:
        return Balanced(plain, np.full(plain.shape[1], np.nan))
    lean = shares[..., :2] - shares[..., 2:]
    certain = np.minimum(shares, 1 - shares) < CERTAIN
    cut_off = (certain[..., :2] | certain[..., 2:]) & (np.abs(lean) > 0.01)
    by_votes = answers.sampled.any(axis=(0, 2)) | cut_off.any(axis=(0, 2))

    log_odds = special.logit(np.clip(shares, 1e-15, 1 - 1e-15))
    temperature = defaults.PAPER_TEMPERATURE if protocol == "paper" else 1
    balanced = special.expit(answers.mean_of_halves(log_odds) / temperature)
    # With twins that differ by d on average, a small effect shows at 1 - d² of its size.
    scaled = answers.shares_on(protocol)
    kept = 1 - nanmean(nanmean(scaled[..., :2] - scaled[..., 2:]) ** 2, axis=-1)
    stretch = divide(np.ones(1), np.where(kept < LEAST_KEPT, np.nan, kept))
    return Balanced(np.where(by_votes, plain, balanced), np.where(by_votes, stretch, 1))
