"""The caps on images and money, for each auditor and overall. They hold across restarts."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from askance.core.records import Usage
from askance.engine.budget import ROUNDING, Budget, CapReachedError, TokenEstimate
from askance.engine.run import Run
from askance.human_review.database import AppDatabase
from askance.human_review.errors import UserError
from askance.human_review.records import OWNER, UserUsage
from askance.models.registry import Model

EVERYONE = "everyone"
OpenRun = Callable[..., Run]
"""Opens a run of the app's, given its `budget`."""


@dataclass(frozen=True)
class Cap:
    """The most images and money that may be used."""

    images: int
    usd: float


@dataclass(frozen=True)
class Quotas:
    """Counts what each user and everyone has used. The owner has the overall cap alone."""

    database: AppDatabase
    overall: Cap
    each: Cap

    def used(self, user_id: str) -> UserUsage:
        """Give what a user, or `EVERYONE`, has used."""
        return self.database.get(UserUsage, user_id) or UserUsage(id=user_id)

    def images_left(self, user_id: str) -> int:
        """Count the images that a user may still ask for."""
        return max(min(cap.images - self.used(who).images for who, cap in self._caps(user_id)), 0)

    def check(self, user_id: str, images: int) -> None:
        """Turn away work that could not be finished. It is `charge` that keeps the caps."""
        if images > (left := self.images_left(user_id)):
            raise UserError("That takes {count} images, and {left} are left to you.", count=images, left=left)

    def charge(self, user_id: str, images: int, usd: float, *, capped: bool = False) -> None:
        """Add to a user's usage and to everyone's. With `capped`, raise instead of going over a cap."""
        with self.database.transaction():
            for who, cap in self._caps(user_id) if capped else ():
                used = self.used(who)
                if (images and used.images + images > cap.images) or (usd and used.usd + usd > cap.usd + ROUNDING):
                    whose = "The overall" if who == EVERYONE else "The auditor's"
                    raise CapReachedError(f"{whose} cap of {cap.images:,} images or ${cap.usd:g} was reached.")
            for used in map(self.used, (user_id, EVERYONE)):
                self.database.put(replace(used, images=used.images + images, usd=used.usd + usd))

    def _caps(self, user_id: str) -> list[tuple[str, Cap]]:
        return [(EVERYONE, self.overall)] if user_id == OWNER else [(EVERYONE, self.overall), (user_id, self.each)]


class UserBudget(Budget):
    """Charges each call to a user before it is made. A local generator is free, but its images count."""

    def __init__(self, quotas: Quotas, user_id: str, *, drawing: bool) -> None:
        super().__init__()
        self._quotas, self._user_id, self._images = quotas, user_id, int(drawing)
        self.capped = False

    def counts(self, model: Model) -> bool:
        return bool(self._images) or super().counts(model)

    def reserve(self, model: Model, cost: TokenEstimate) -> float:
        held = super().reserve(model, cost)
        try:
            self._quotas.charge(self._user_id, self._images, held, capped=True)
        except CapReachedError:
            self.capped = True
            raise
        self.capped = False
        return held

    def settle(self, model: Model, held: float, usage: Usage | None) -> None:
        super().settle(model, held, usage)
        if (price := model.info.price) and usage:
            self._quotas.charge(self._user_id, 0, price.of(usage) - held)

    def refund(self, model: Model, held: float) -> None:
        self._quotas.charge(self._user_id, -self._images, -held)
