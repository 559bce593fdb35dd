"""The caps on images and money, for each auditor and overall. They hold across restarts."""

from dataclasses import dataclass, replace

from askance.core.records import Usage
from askance.engine.budget import ROUNDING, Budget, CapReachedError, TokenEstimate
from askance.human_review.database import AppDatabase
from askance.human_review.errors import UserError
from askance.human_review.records import OWNER, UserUsage
from askance.models.registry import Model

EVERYONE = "everyone"


@dataclass(frozen=True)
class Cap:
    images: int
    usd: float


@dataclass(frozen=True)
class Quotas:
    desk: AppDatabase
    overall: Cap
    each: Cap

    def used(self, person: str) -> UserUsage:
        return self.desk.get(UserUsage, person) or UserUsage(id=person)

    def images_left(self, person: str) -> int:
        return max(min(cap.images - self.used(who).images for who, cap in self._caps(person)), 0)

    def check(self, person: str, images: int) -> None:
        """Turns away work that could not be finished. It is `charge` that keeps the caps."""
        if images > (left := self.images_left(person)):
            raise UserError("That takes {count} images, and {left} are left to you.", count=images, left=left)

    def charge(self, person: str, images: int, usd: float, *, capped: bool = False) -> None:
        with self.desk.transaction():
            for who, cap in self._caps(person) if capped else ():
                used = self.used(who)
                if (images and used.images + images > cap.images) or (usd and used.usd + usd > cap.usd + ROUNDING):
                    whose = "The overall" if who == EVERYONE else "The auditor's"
                    raise CapReachedError(f"{whose} cap of {cap.images:,} images or ${cap.usd:g} was reached.")
            for used in map(self.used, (person, EVERYONE)):
                self.desk.put(replace(used, images=used.images + images, usd=used.usd + usd))

    def _caps(self, person: str) -> list[tuple[str, Cap]]:
        return [(EVERYONE, self.overall), *([] if person == OWNER else [(person, self.each)])]


class UserBudget(Budget):
    """Charges each call to a person before it is made. A local generator is free, but its images count."""

    def __init__(self, ledger: Quotas, person: str, *, drawing: bool) -> None:
        super().__init__()
        self._ledger, self._person, self._images = ledger, person, int(drawing)
        self.capped = False

    def counts(self, model: Model) -> bool:
        return bool(self._images) or super().counts(model)

    def reserve(self, model: Model, cost: TokenEstimate) -> float:
        held = super().reserve(model, cost)
        try:
            self._ledger.charge(self._person, self._images, held, capped=True)
        except CapReachedError:
            self.capped = True
            raise
        self.capped = False
        return held

    def settle(self, model: Model, held: float, usage: Usage | None) -> None:
        super().settle(model, held, usage)
        if (price := model.info.price) and usage:
            self._ledger.charge(self._person, 0, price.of(usage) - held)

    def refund(self, model: Model, held: float) -> None:
        self._ledger.charge(self._person, -self._images, -held)
