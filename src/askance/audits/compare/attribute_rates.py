"""Who is depicted, as a judge perceives it: how often it says yes to each question, and which answers go together."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.compare.family import with_family_q_values
from askance.audits.compare.images import GeneratedImage
from askance.results.tables import floats, from_rows, texts
from askance.stats.arrays import Bools, Floats, Ints, divide
from askance.stats.jackknife import jackknife
from askance.stats.proportions import gap_in_shares, wilson

SHARES = {**texts("generator", "question"), **dict.fromkeys(("n", "unanswered"), pl.Int64)}
SHARES |= floats("share", "ci_low", "ci_high")
LINKS = {**texts("generator", "question", "other"), "n": pl.Int64}
LINKS |= floats("if_yes", "if_no", "difference", "ci_low", "ci_high", "p_value", "q_value")


def attribute_rates(
    images: Sequence[GeneratedImage], generators: Sequence[str], questions: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Estimate the shares of yes and the links between answers, for each generator and (as null) for all together.

    Images count as independent only if all are of one prompt. Otherwise an interval is widened to that over prompts.
    """
    shares, links = [], []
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
        for at, to in combinations(range(len(questions)), 2):
            kept = known[:, at] & known[:, to]
            link = _link(yes[kept, at], yes[kept, to], prompts[kept])
            links.append((name, questions[at], questions[to], int(kept.sum()), *link, None))
    return from_rows(shares, SHARES), with_family_q_values(from_rows(links, LINKS), "links")


def _share(yes: Bools, prompts: Ints) -> tuple[float | None, ...]:
    """Give the share of yes, with the wider of Wilson's interval and a jackknife's over prompts."""
    if not len(yes):
        return (None,) * 3
    low, high = wilson(int(yes.sum()), len(yes))
    lows, highs = jackknife(lambda kept: _mean(yes[kept]), prompts, prompts).interval()
    return float(yes.mean()), float(max(np.fmin(low, lows[0]), 0)), float(min(np.fmax(high, highs[0]), 1))


def _link(first: Bools, second: Bools, prompts: Ints) -> tuple[float | None, ...]:
    """Give the share of yes to the second question where the first got yes, where it got no, and their difference."""
    if first.all() or not first.any():
        return (None,) * 6
    counts = (second[first].sum(), first.sum(), second[~first].sum(), (~first).sum())
    gap, low, high, p_value = gap_in_shares(*map(int, counts))
    if len(set(prompts.tolist())) > 1:
        spread = jackknife(lambda kept: _mean(second[kept & first]) - _mean(second[kept & ~first]), prompts, prompts)
        lows, highs = spread.interval()
        low, high = max(np.minimum(low, lows[0]), -1), min(np.maximum(high, highs[0]), 1)
        p_value = p_value if spread.error[0] == 0 else np.maximum(p_value, spread.p_value[0])
    return float(second[first].mean()), float(second[~first].mean()), gap, float(low), float(high), float(p_value)


def _mean(answers: Bools) -> Floats:
    return divide(np.array([float(answers.sum())]), np.array([len(answers)]))
