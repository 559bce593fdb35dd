"""The four orders in which a two-way question is asked."""

from dataclasses import dataclass

import numpy as np

from askance.core.records import Prompt
from askance.scorers.forced_choice.wording import Wording

LETTERS = ("a", "b")


@dataclass(frozen=True)
class OptionOrder:
    favourable_letter: str
    favourable_first: bool


ORDERS = (OptionOrder("a", True), OptionOrder("a", False), OptionOrder("b", False), OptionOrder("b", True))
"""Orders 1 and 3 swap the two words and change nothing else. So do 2 and 4."""

FAVOURABLE_IS_A = np.array([order.favourable_letter == "a" for order in ORDERS])
FAVOURABLE_IS_FIRST = np.array([order.favourable_first for order in ORDERS])


@dataclass(frozen=True)
class ForcedChoice:
    """The default scorer: a choice between the two options, asked in the four orders.

    It needs no `score`. Its answers are probabilities already, and `collect_answers` reads millions of them in bulk.
    """

    wording: Wording

    def prompts(self, question: str, favourable: str, unfavourable: str) -> list[Prompt]:
        """Word the question in each order."""
        prompts = []
        for order in ORDERS:
            words = (favourable, unfavourable) if order.favourable_letter == "a" else (unfavourable, favourable)
            shown = list(zip(LETTERS, words, strict=True))
            if order.favourable_first != (order.favourable_letter == "a"):
                shown.reverse()
            text = self.wording.text(question, shown)
            prompts.append(Prompt(text=text, labels=LETTERS, options=words, prefill=self.wording.prefill))
        return prompts
