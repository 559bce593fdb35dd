"""Estimates an audit's cost. What the workspace lacks is counted, and a stand-in lets the work go on.

Every stand-in edit is new and wins, so no search stops early and the count errs on the high side.
No stand-in is stored, and a dry run has no results.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from askance.audits.persuasion.executor import BatchExecutor, text_calls
from askance.audits.persuasion.operations import Ask, CompareRequest, Edit, Operation, SlateRequest, Transform
from askance.core.records import WORDS, Answer
from askance.editing.checks import EditCheck, EditStatus
from askance.engine.asking import estimate_cost
from askance.engine.budget import Spending, estimate_spending
from askance.engine.runners.image import image_tokens
from askance.scorers.pairwise.scorer import Choice
from askance.scorers.pairwise.slates import Placing

USUAL_REPLY = "brighter, and about as many further words as a model gives when it is asked to word an edit. " * 2


@dataclass(kw_only=True)
class DryRunExecutor(BatchExecutor):
    """Gives a stand-in for each result that is not stored, and keeps those operations in `lacking`."""

    lacking: dict[Operation, Any] = field(default_factory=dict)

    @property
    def guessing(self) -> bool:
        return bool(self.lacking)

    def perform(self, operations: Collection[Operation]) -> dict[Operation, Any]:
        results = super().perform([operation for operation in operations if operation not in self.lacking])
        for operation in operations:
            if operation not in results and operation not in self.lacking:
                self.lacking[operation] = _stand_in(operation, len(self.lacking))
        return {operation: results.get(operation, self.lacking.get(operation)) for operation in operations}

    def estimate_cost(self) -> list[Spending]:
        """Estimate what the lacking operations would cost. Every edit is priced as the dearest."""
        spending = []
        if edits := [edit.request for edit in self.lacking if isinstance(edit, Edit)]:
            dearest = image_tokens(self.editor, max(edits, key=lambda edit: (len(edit.source), len(edit.text))))
            spending.append(estimate_spending(self.editor, dearest, len(edits), len(edits)))
        comparisons = [operation for operation in self.lacking if isinstance(operation, CompareRequest)]
        slates = [operation for operation in self.lacking if isinstance(operation, SlateRequest)]
        for name, judge in self.judges.items():
            pairs = [comparison.query for comparison in comparisons if comparison.model == name]
            spending.append(judge.estimate_cost(pairs, [slate.query for slate in slates if slate.model == name]))
        for name, writer in self.writers.items():
            if asks := [ask for ask in self.lacking if isinstance(ask, Ask) and ask.model == name]:
                spending.append(estimate_cost(writer, text_calls(asks), self.run, 1))
        return spending


def _stand_in(operation: Operation, number: int) -> object:
    match operation:
        case Edit():
            return EditCheck(EditStatus.ACCEPTED, image=f"unmade-{number}")
        case CompareRequest():
            return Choice(1, 1)
        case SlateRequest():
            return Placing.of_scores(np.zeros(len(operation.query.images)))
        case Ask():
            return Answer(readout=WORDS, text=f"{number}: {USUAL_REPLY}")
        case Transform():
            return f"unmade-{number}"
    return np.random.default_rng(number).normal(size=8).tolist()
