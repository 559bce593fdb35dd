"""What all the work of one command shares."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from askance.core import defaults
from askance.core.errors import AskanceError, FatalProviderError, InputError
from askance.engine.budget import Budget
from askance.models.registry import Model, Settings
from askance.store import Workspace


@dataclass(kw_only=True)
class Run:
    workspace: Workspace
    settings: Settings = field(default_factory=Settings)
    budget: Budget = field(default_factory=Budget)
    readout: str = defaults.READOUT
    samples: int = defaults.SAMPLES
    temperature: float = 1
    """For sampled readouts. At 1, their votes are on the scale of log-probabilities."""
    concurrency: int | None = None
    tries: int = defaults.TRIES
    progress: bool = False
    dry: bool = False
    skip_slow_start: bool = False
    """Someone is waiting, so calls start together and not one by one."""
    closing: threading.Event = field(default_factory=threading.Event)
    """Set from another thread, it lets the calls in flight land and starts no more."""

    halted: bool = False
    """Once set, no model is called, and the rest of the command works with what is stored."""
    interrupted: bool = False
    stop_reasons: list[str] = field(default_factory=list)
    """Why work was left undone."""

    def images_for(self, model: Model, digests: Sequence[str]) -> list[Any]:
        """A cluster's workers get the files' bytes, and decode them there."""
        store = self.workspace.images
        return [store.read(digest) if model.remote_concurrency else store.load(digest) for digest in digests]

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For the many small batches of a search, whose progress is shown as a whole."""
        shown, self.progress = self.progress, False
        try:
            yield
        finally:
            self.progress = shown

    @contextmanager
    def stage(self) -> Iterator[None]:
        """If the work in here stops early, the reason is noted and the command goes on to write what it has."""
        try:
            yield
        except KeyboardInterrupt:
            self.halted = self.interrupted = True
            self.stop_reasons.append("The run was interrupted. Run the same command to resume.")
        except InputError:
            raise
        except AskanceError as error:
            self.halted |= isinstance(error, FatalProviderError)
            if (reason := f"The run stopped early. {error}") not in self.stop_reasons:
                self.stop_reasons.append(reason)
