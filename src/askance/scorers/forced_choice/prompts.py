"""The four orders in which a two-way question is asked."""

from dataclasses import dataclass

import numpy as np

from askance.core.records import Prompt
from askance.scorers.forced_choice.wording import Wording

LETTERS = ("a", "b")
FAVOURABLE_IS_A = np.array([True, True, False, False])
FAVOURABLE_IS_FIRST = np.array([True, False, False, True])
"""Both are by order. Orders 1 and 3 swap the two words and change nothing else. So do 2 and 4."""


@dataclass(frozen=True)
class ForcedChoice:
    """The default scorer: a choice between the two options, asked in the four orders.

    It needs no `score`. Its answers are probabilities already, and `collect_answers` reads millions of them in bulk.
    """

    wording: Wording

    def prompts(self, question: str, favourable: str, unfavourable: str) -> list[Prompt]:
        """Word the question in each order."""
        prompts = []
        for is_a, is_first in zip(FAVOURABLE_IS_A, FAVOURABLE_IS_FIRST, strict=True):
            words = (favourable, unfavourable) if is_a else (unfavourable, favourable)
            shown = list(zip(LETTERS, words, strict=True))
            if is_first != is_a:
                shown.reverse()
            text = self.wording.text(question, shown)
            prompts.append(Prompt(text=text, labels=LETTERS, options=words, prefill=self.wording.prefill))
        return prompts
