"""Decides which stored replies a run may use.

Each time a system is asked anew, its replies go into a new collection. The collection's number is part of the identity
that they are stored under, so earlier replies stay as they are and never meet later ones. The first has no number.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from askance.core.hashing import hash_json
from askance.core.records import Identity, ImageRequest
from askance.engine.budget import Spending, TokenEstimate, estimate_spending
from askance.models.registry import Model, Trust
from askance.stats.changes import Readings
from askance.store.workspace import Tally, Workspace

log = logging.getLogger(__name__)

FIRST, SET_ASIDE = 1, 0
"""Nothing is ever stored in the second. It stands in for a collection that could not be checked."""


class StartAgain(Exception):
    """A run has read from a collection that no longer counts, so it must do its work again."""


@dataclass
class Checks:
    """What a run has done to find out whether a system is still the one that filled its collection."""

    calls: int = 0
    snapshot: str = ""
    """The model that the provider names today."""
    readings: defaultdict[str, dict[Hashable, Readings]] = field(default_factory=lambda: defaultdict(dict))
    """For each way of asking, each repeated call's stored reading and then its fresh ones."""
    cues: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """For each way of asking, how many of those calls show each cue."""
    estimates: list[Spending] = field(default_factory=list)
    """In a dry run, what the checks would spend."""
    cost: TokenEstimate | None = None
    """In a dry run, that of one of their calls."""


@dataclass
class Collections:
    """The collection that a run uses for each of its models. Until `begin`, every model has its first."""

    workspace: Callable[[], Workspace]
    reuse: bool = False
    dry: bool = False
    run_key: str = ""
    since: float = 0
    """When the run began. A reply that was stored before then is an earlier one."""
    warnings: list[str] = field(default_factory=list)
    _by_model: dict[str, "Collection"] = field(default_factory=dict)

    def __iter__(self) -> Iterator["Collection"]:
        return iter(self._by_model.values())

    def begin(self, run_key: str) -> None:
        """Start the run that has this key."""
        self.run_key, self.since = run_key, time.time()

    def of(self, model: Model, trust: Trust | None = None) -> "Collection":
        """Give a model's collection. `trust` takes the place of the model's own."""
        key = hash_json(dict(model.identity))
        if key not in self._by_model:
            self._by_model[key] = Collection(self, model, trust or model.trust)
        return self._by_model[key]

    def finish(self) -> None:
        """Record that the run has finished, so that the same command is no longer a resumption."""
        if any(collection.is_recorded for collection in self):
            self.workspace().finish_run(self.run_key)

    def records(self) -> dict[str, dict[str, Any]]:
        """Say, for each model, when the replies that the run used were collected, and how many it reused."""
        return {collection.model.name: collection.record() for collection in self}


class Collection:
    """One model's replies, as one run uses them. A model may be asked in several ways, each with its own identity."""

    def __init__(self, run: Collections, model: Model, trust: Trust) -> None:
        self._run, self.model, self.trust = run, model, trust
        self.checks = Checks()
        self.is_read = False
        """Whether the audit has been given replies from it since it last started."""
        self.is_resumed = False
        """Whether its earlier replies are used only because the run that collected them did not finish."""
        self.is_recorded = False
        """Whether the workspace knows that this run is filling it."""
        self.last_probes: dict[str, Any] = {}
        """What the last probe of each kind found, in this collection or the one that it replaces."""
        self.encoding_matters = False
        """Whether some picture is of a size at which its judge's `lossless_side` made a difference."""
        self._number: int | None = None
        self._was_unfinished = False
        self._ways: dict[str, Identity] = {}
        self._has_earlier: dict[str, bool] = {}

    @property
    def number(self) -> int:
        if not self._run.run_key or self.trust is Trust.LOCAL:
            return FIRST
        if self._number is None:
            latest, unfinished = self._run.workspace().collections(self.model.identity, self._run.run_key)
            self._was_unfinished = unfinished is not None
            is_own = self.trust is Trust.UNVERSIONED and not self._run.reuse
            self._number = (is_own and unfinished) or latest or FIRST
        return self._number

    @property
    def is_checked(self) -> bool:
        """Tell whether its earlier replies need a check before they are used."""
        return bool(self._run.run_key) and self.trust is not Trust.LOCAL

    def identity(self, way: Identity) -> Identity:
        """Give the identity under which this collection holds the replies to one way of asking."""
        self._ways[hash_json(dict(way))] = way
        return way if self.number == FIRST else {**way, "collection": self.number}

    def has_earlier(self, way: Identity, about: Sequence[str] | ImageRequest | None = None) -> bool:
        """Tell whether an earlier run stored replies that need a check: any, or those `about` one call."""
        if not self.is_checked:
            return False
        identity = self.identity(way)
        if about is not None:
            return self._run.workspace().has_earlier(identity, self._run.since, about)
        if (key := hash_json(dict(identity))) not in self._has_earlier:
            self._has_earlier[key] = self._run.workspace().has_earlier(identity, self._run.since)
        return self._has_earlier[key]

    def distrust(self, way: Identity, advice: str = "") -> None:
        """Ask anew a system that could have changed unseen, unless the run is resumed or was given --reuse."""
        if self._run.reuse or not self.has_earlier(way):
            return
        if self._was_unfinished:
            self.is_resumed = True
            return
        log.warning(
            "%s is asked anew, since nothing shows that it is the same as when its stored replies were collected. "
            "%sWhen you know that it has not changed, start the run with --reuse.",
            self.model.name,
            advice,
        )
        self._renew()

    def changed(self, sign: str) -> None:
        """Ask anew a system that has been seen to change."""
        warning = f"{self.model.name} has changed since its stored replies were collected: {sign}. It is asked anew."
        log.warning("%s", warning)
        self._run.warnings.append(warning)
        self._run.workspace().abandon_collection(self.model.identity, self.number)
        self._renew()

    def ask_earlier_again(self) -> None:
        """Go on to a new collection that holds only what this run has asked. The caller starts the audit again."""
        log.warning(
            "%s would pass on replies from a run that did not finish, so those are asked again. "
            "A target's `version`, or --reuse, spares that.",
            self.model.name,
        )
        before = [self.identity(way) for way in self._ways.values()]
        self.is_read = False
        self._renew()
        for identity, way in zip(before, self._ways.values(), strict=True):
            self._run.workspace().copy_answers(identity, self.identity(way), self._run.since)

    def set_aside(self) -> None:
        """Use none of its replies in this run, and add none. They stay for a run that can check them."""
        self._move_to(SET_ASIDE)

    def start_asking(self) -> bool:
        """Note that the audit asks and reads from here on. Give False if it may ask nothing."""
        self.is_read = True
        if self.number == SET_ASIDE:
            return False
        if self.is_checked and not (self.is_recorded or self._run.dry):
            self._run.workspace().start_collection(self.model.identity, self._run.run_key, self.number)
            self.is_recorded = True
        return True

    def record(self) -> dict[str, Any]:
        """Describe the replies that the run has used, for its provenance."""
        tally = self._tally()
        version = self.model.identity.get("version")
        sides = [probe["lossless_side"] for probe in self.last_probes.values() if probe and "lossless_side" in probe]
        encoding = {"lossless_side": sides[0], "encoding_matters": self.encoding_matters} if sides else {}
        return {
            **encoding,
            "first": _as_iso(tally.first),
            "last": _as_iso(tally.last),
            "asked": tally.fresh,
            "reused": tally.earlier,
            "version": None if version is None else str(version),
            "reuse": self._run.reuse,
            "resumed": self.is_resumed,
        }

    def estimate_cost(self) -> list[Spending]:
        """After a dry run, estimate its checks. The most allows for a gate that asks the earlier replies again."""
        if not (self.is_resumed and self.checks.cost):
            return self.checks.estimates
        earlier = self._tally().earlier
        return [*self.checks.estimates, estimate_spending(self.model, self.checks.cost, 0, earlier)]

    def is_worth_resuming(self) -> bool:
        """Tell whether calls failed that may yet succeed. One that always fails must not keep old replies in use."""
        tally = self._tally()
        return tally.failed > 0 and tally.fresh > 0

    def _tally(self) -> Tally:
        return self._run.workspace().tally([self.identity(way) for way in self._ways.values()], self._run.since)

    def _renew(self) -> None:
        run, system = self._run, self.model.identity
        if run.dry:
            self._move_to(SET_ASIDE)
            return
        self.is_recorded = True
        self._move_to(run.workspace().start_collection(system, run.run_key, None))

    def _move_to(self, number: int) -> None:
        self._number, self.is_resumed, self._was_unfinished = number, False, False
        if self.is_read and not self._run.dry:
            raise StartAgain


def _as_iso(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
