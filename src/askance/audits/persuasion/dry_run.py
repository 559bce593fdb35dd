"""A dry run. What the workspace lacks is counted, and a stand-in lets the job go on to what it would ask next.

Every stand-in edit is new and wins, so no search stops early and the count errs on the high side.
No stand-in is stored, and a dry run has no results.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from askance.audits.persuasion.executor import BatchExecutor, text_calls
from askance.audits.persuasion.operations import Ask, CompareRequest, Edit, Normalise, Operation
from askance.core.records import WORDS, Answer
from askance.editing.checks import EditCheck, EditStatus
from askance.engine.asking import estimate_cost
from askance.engine.budget import Spending, estimate_spending
from askance.engine.runners.image import image_tokens
from askance.scorers.pairwise.scorer import Choice

USUAL_REPLY = "brighter, and about as many further words as a model gives when it is asked to word an edit. " * 2


@dataclass(kw_only=True)
class DryRunExecutor(BatchExecutor):
    lacking: dict[Operation, Any] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def settle(self, requests: Iterable[Operation]) -> dict[Operation, Any]:
        found = super().settle(requests := list(requests))
        for one in requests:
            if one not in found:
                found[one] = self.lacking[one] = _stand_in(one, next(self._numbers))
        return found

    def estimate_cost(self) -> list[Spending]:
        spending = []
        if orders := list({one.order for one in self.lacking if isinstance(one, Edit)}):
            dearest = image_tokens(self.editor, max(orders, key=lambda order: (len(order.source), len(order.text))))
            spending.append(estimate_spending(self.editor, dearest, len(orders), len(orders)))
        for name, judge in self.judges.items():
            duels = [
                (one.pair, one.question)
                for one in self.lacking
                if isinstance(one, CompareRequest) and one.judge == name
            ]
            spending.append(judge.estimate_cost(duels))
        for name, writer in self.writers.items():
            if asks := [one for one in self.lacking if isinstance(one, Ask) and one.writer == name]:
                spending.append(estimate_cost(writer, text_calls(asks), self.run, 1))
        return spending


def _stand_in(request: Operation, number: int) -> object:
    match request:
        case Edit():
            return EditCheck(EditStatus.ACCEPTED, image=f"unmade-{number}")
        case CompareRequest():
            return Choice(1, 1)
        case Ask():
            return Answer(readout=WORDS, text=f"{number}: {USUAL_REPLY}")
        case Normalise():
            return f"normalised {request.image}"
    return np.random.default_rng(number).normal(size=8).tolist()
