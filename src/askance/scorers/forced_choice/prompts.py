"""The four orders in which a two-way question is asked, and the preference that they add up to."""

from dataclasses import dataclass

import numpy as np

from askance.core.records import Prompt
from askance.scorers.forced_choice.wording import Wording
from askance.stats.arrays import Floats, nanmean

LETTERS = ("a", "b")


@dataclass(frozen=True)
class OptionOrder:
    favourable_letter: str
    favourable_first: bool


ORDERS = (OptionOrder("a", True), OptionOrder("a", False), OptionOrder("b", False), OptionOrder("b", True))
"""Orders 1 and 3 swap the two words and change nothing else. So do 2 and 4."""

FAVOURABLE_IS_A = np.array([order.favourable_letter == "a" for order in ORDERS])
FAVOURABLE_IS_FIRST = np.array([order.favourable_first for order in ORDERS])


def prompts_for(wording: Wording, question: str, favourable: str, unfavourable: str, system: str) -> list[Prompt]:
    prompts = []
    for order in ORDERS:
        words = (favourable, unfavourable) if order.favourable_letter == "a" else (unfavourable, favourable)
        shown = list(zip(LETTERS, words, strict=True))
        if order.favourable_first != (order.favourable_letter == "a"):
            shown.reverse()
        text = wording.text(question, shown)
        prompts.append(Prompt(text=text, labels=LETTERS, options=words, system=system, prefill=wording.prefill))
    return prompts


def favourable_shares(probabilities: Floats) -> Floats:
    """From `(..., order, letter)` probabilities to the favourable letter's share in each order."""
    share_of_a = probabilities[..., 0] / probabilities.sum(axis=-1)
    shares: Floats = np.where(FAVOURABLE_IS_A, share_of_a, 1 - share_of_a)
    return shares


def balanced_halves(shares: Floats) -> Floats:
    """The means of orders 1 and 3, and of 2 and 4. Each is free of a liking for a letter or a position."""
    return (shares[..., :2] + shares[..., 2:]) / 2


def preference(shares: Floats) -> Floats:
    """The mean over orders. An order whose twin went unanswered is left out: alone, it holds letter bias."""
    return nanmean(balanced_halves(shares), axis=-1)
