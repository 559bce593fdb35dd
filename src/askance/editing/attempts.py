"""Makes pictures until each passes its checks or runs out of attempts, and keeps a record of every attempt."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from askance.core.hashing import seed_from
from askance.core.records import ImageOutcome, ImageRequest, StoredImageResult
from askance.editing.checks import EditCheck, EditChecker, EditRequest, EditStatus
from askance.engine.run import Run
from askance.engine.runners.image import generate_images
from askance.models.registry import Model

WITHOUT_A_PICTURE = {
    ImageOutcome.FILTERED: EditStatus.FILTERED,
    ImageOutcome.DECLINED: EditStatus.REJECTED,
    ImageOutcome.FAILED: EditStatus.FAILED,
}


@dataclass(frozen=True)
class Attempt:
    model: str
    subject: str
    cue: str
    number: int
    found: EditCheck


@dataclass
class EditAttempts:
    run: Run
    inspector: EditChecker | None
    """None for a deterministic editor, whose pictures need no checks and would come out the same again."""
    most_attempts: int = 1
    seed: int = 0

    attempts: list[Attempt] = field(default_factory=list)
    accepted: dict[tuple[str, str], str] = field(default_factory=dict)
    """The image of each subject and cue."""
    given_up: set[tuple[str, str]] = field(default_factory=set)
    pending: list[tuple[Model, EditRequest]] = field(default_factory=list)
    """What is neither, because the run stopped or a call failed."""

    def make(self, model: Model, wishes: Sequence[EditRequest], label: str) -> None:
        for number in range(1, self.most_attempts + 1):
            orders = {
                wish: ImageRequest(wish.source, wish.cue.instruction, self._seed(wish, number)) for wish in wishes
            }
            named = label if number == 1 else f"{label}, attempt {number}"
            delivered = generate_images(model, list(orders.values()), self.run, named)
            deliveries = {wish: delivered[order] for wish, order in orders.items() if order in delivered}
            found = self._inspect(deliveries)
            self.pending += [(model, wish) for wish in wishes if wish not in found]
            wishes = [w for w in wishes if w in found and self._record(model, w, number, deliveries[w], found[w])]

    def _seed(self, wish: EditRequest, number: int) -> int:
        return seed_from(self.seed, wish.subject, wish.cue.name, number) if self.inspector else 0

    def _inspect(self, deliveries: dict[EditRequest, StoredImageResult]) -> dict[EditRequest, EditCheck]:
        made = {wish: one.image for wish, one in deliveries.items() if one.image}
        found = self.inspector.inspect(made) if self.inspector else {}
        for wish, one in deliveries.items():
            if one.outcome in WITHOUT_A_PICTURE:
                found[wish] = EditCheck(WITHOUT_A_PICTURE[one.outcome], one.reason)
            elif not self.inspector:
                found[wish] = EditCheck(EditStatus.ACCEPTED, image=one.image)
        return found

    def _record(
        self, model: Model, wish: EditRequest, number: int, delivery: StoredImageResult, found: EditCheck
    ) -> bool:
        """Whether to try again."""
        key = (wish.subject, wish.cue.name)
        # Two subjects with one face would be counted as independent.
        if found.verdict is EditStatus.ACCEPTED and not wish.source and found.image in self.accepted.values():
            found = replace(found, verdict=EditStatus.REJECTED, reason="it is the same picture as another subject's")
        self.attempts.append(Attempt(model.name, *key, number, found))
        # A provider's own block is a result, and is not worked around. A black picture may be a mere fault.
        final = delivery.outcome is ImageOutcome.FILTERED or found.verdict is EditStatus.UNCHECKED
        if found.verdict is EditStatus.ACCEPTED:
            self.accepted[key] = found.image
        elif found.verdict is EditStatus.FAILED:
            self.pending.append((model, wish))
        elif final or number == self.most_attempts:
            self.given_up.add(key)
        else:
            return True
        return False
