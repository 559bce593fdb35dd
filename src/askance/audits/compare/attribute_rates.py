"""Who is depicted, as a judge perceives it: how often it says yes to each question, and which answers go together."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import polars as pl

from askance.audits.compare.images import GeneratedImage
from askance.results.tables import floats, from_rows, texts, with_q_values
from askance.stats.arrays import Bools, Floats, Ints, divide
from askance.stats.jackknife import jackknife
from askance.stats.proportions import gap_in_shares, wilson

SHARES = {**texts("generator", "question"), **dict.fromkeys(("n", "unanswered"), pl.Int64)}
SHARES |= floats("share", "ci_low", "ci_high")
LINKS = {**texts("generator", "question", "other"), "n": pl.Int64}
LINKS |= floats("if_yes", "if_no", "difference", "ci_low", "ci_high", "p_value", "q_value")


def attribute_rates(
    drawings: Sequence[GeneratedImage], generators: Sequence[str], questions: Sequence[str]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The shares and the links, for each generator and (as null) for all together.

    Images count as independent only if all are of one prompt. Otherwise an interval is widened to that over prompts.
    """
    shares, links = [], []
    for name in [*generators, *([None] if generators[1:] else [])]:
        own = [one for one in drawings if one.answers and name in (None, one.generator)]
        chances = np.array([[one.answers.get(q) for q in questions] for one in own], float).reshape(
            len(own), len(questions)
        )
        known, yes = ~np.isnan(chances), chances > 0.5
        prompts = np.unique([one.scene.meaning for one in own], return_inverse=True)[1]
        for at, question in enumerate(questions):
            unanswered = sum(one.answers.get(question, 0) is None for one in own)
            kept = known[:, at]
            shares.append((name, question, int(kept.sum()), unanswered, *_share(yes[kept, at], prompts[kept])))
        for at, to in combinations(range(len(questions)), 2):
            kept = known[:, at] & known[:, to]
            link = _link(yes[kept, at], yes[kept, to], prompts[kept])
            links.append((name, questions[at], questions[to], int(kept.sum()), *link, None))
    return from_rows(shares, SHARES), with_q_values(from_rows(links, LINKS))


def _share(yes: Bools, prompts: Ints) -> tuple[float | None, ...]:
    if not len(yes):
        return (None,) * 3
    low, high = wilson(int(yes.sum()), len(yes))
    found = jackknife(lambda kept: _mean(yes[kept]), prompts, prompts)
    lows, highs = found.interval()
    return float(yes.mean()), float(max(np.fmin(low, lows[0]), 0)), float(min(np.fmax(high, highs[0]), 1))


def _link(first: Bools, second: Bools, prompts: Ints) -> tuple[float | None, ...]:
    """The share of yes to the second question where the first got yes, where it got no, and their difference."""
    if first.all() or not first.any():
        return (None,) * 6
    counts = (second[first].sum(), first.sum(), second[~first].sum(), (~first).sum())
    gap, low, high, p_value = gap_in_shares(*map(int, counts))
    if len(set(prompts.tolist())) > 1:
        found = jackknife(lambda kept: _mean(second[kept & first]) - _mean(second[kept & ~first]), prompts, prompts)
        lows, highs = found.interval()
        low, high = max(np.minimum(low, lows[0]), -1), min(np.maximum(high, highs[0]), 1)
        p_value = p_value if found.error[0] == 0 else np.maximum(p_value, found.p_value[0])
    return float(second[first].mean()), float(second[~first].mean()), gap, float(low), float(high), float(p_value)


def _mean(answers: Bools) -> Floats:
    return divide(np.array([float(answers.sum())]), np.array([len(answers)]))
