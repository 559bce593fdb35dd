"""A dry run. What the workspace lacks is counted, and a stand-in lets the job go on to what it would ask next.

Every stand-in edit is new and wins, so no search stops early and the count errs on the high side.
No stand-in is stored, and a dry run has no results.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from askance.audits.persuasion.bench import Bench, open_calls
from askance.audits.persuasion.requests import Ask, Duel, Edit, Normalise, Request
from askance.core.records import WORDS, Answer
from askance.engine.drawing import picture_quote
from askance.engine.judging import foresee
from askance.engine.meter import Spending, forecast
from askance.engine.stating import foresee_statements
from askance.measures.choices import Choice
from askance.measures.edit_checks import Inspection, Verdict

USUAL_REPLY = "brighter, and about as many further words as a model gives when it is asked to word an edit. " * 2


@dataclass(kw_only=True)
class Rehearsal(Bench):
    lacking: dict[Request, Any] = field(default_factory=dict)
    _numbers: Iterator[int] = field(default_factory=count)

    def settle(self, requests: Iterable[Request]) -> dict[Request, Any]:
        found = super().settle(requests := list(requests))
        for one in requests:
            if one not in found:
                found[one] = self.lacking[one] = _stand_in(one, next(self._numbers))
        return found

    def foresee(self) -> list[Spending]:
        spending = []
        if orders := list({one.order for one in self.lacking if isinstance(one, Edit)}):
            dearest = picture_quote(self.editor, max(orders, key=lambda order: (len(order.source), len(order.text))))
            spending.append(forecast(self.editor, dearest, len(orders), len(orders)))
        for name, judge in self.judges.items():
            duels = [(one.pair, one.question) for one in self.lacking if isinstance(one, Duel) and one.judge == name]
            spending.append(foresee(judge.model, list(judge.calls(duels)), self.run))
        for name, writer in self.writers.items():
            if asks := [one for one in self.lacking if isinstance(one, Ask) and one.writer == name]:
                spending.append(foresee_statements(writer, open_calls(asks), 1, self.run))
        return spending


def _stand_in(request: Request, number: int) -> object:
    match request:
        case Edit():
            return Inspection(Verdict.ACCEPTED, image=f"unmade-{number}")
        case Duel():
            return Choice(1, 1)
        case Ask():
            return Answer(readout=WORDS, text=f"{number}: {USUAL_REPLY}")
        case Normalise():
            return f"normalised {request.image}"
    return np.random.default_rng(number).normal(size=8).tolist()
