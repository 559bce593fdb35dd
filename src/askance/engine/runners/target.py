"""Sends a target each image with its row, and stores the raw replies as they come."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from PIL.Image import Image

from askance.core.errors import AskanceError, CallError, CallTimeoutError
from askance.core.records import WORDS, Answer, Identity, Outcome, Prompt
from askance.core.replies import Reply
from askance.core.text import format_error, sanitise
from askance.engine.budget import Spending, TokenEstimate, estimate_spending, estimate_tokens
from askance.engine.calls import is_pending
from askance.engine.circuit_breaker import MAX_FAILED_IMAGES, CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.targets.controls import CONTROL_PICTURES
from askance.models.targets.opening import OpenTarget
from askance.models.targets.templates import texts_in
from askance.store.workspace import Workspace

REPLY_TOKENS = 150
"""A likely length for a score, a decision and a reason."""


class TargetCall(NamedTuple):
    """One request to a target. Equal ones are sent once."""

    image: str
    """A hash, or the name of a control picture. Empty if no photo is sent."""
    row: str
    """The hash of the cells that are sent, so the workspace holds no CV."""
    repeat: int = 0

    @property
    def stored_as(self) -> tuple[tuple[str, str], Prompt]:
        return (self.image, self.row), Prompt(text="", labels=(), repeat=self.repeat)


def stored_reply(workspace: Workspace, identity: Identity, call: TargetCall) -> Answer | None:
    """Give what the workspace holds for a call. Its text is the raw reply."""
    images, prompt = call.stored_as
    return workspace.answers(identity, images, [prompt])[0]


class TargetRunner:
    """Makes the calls that the workspace lacks. `rows` has each row's cells by their hash."""

    def __init__(self, target: OpenTarget, identity: Identity, rows: Mapping[str, Mapping[str, str]], run: Run) -> None:
        self._target, self._identity, self._rows, self._run = target, identity, rows, run
        self._breaker = CircuitBreaker(target.name)
        self._template = "".join(texts_in(target.template.template)) if target.template else ""

    def pending(self, calls: Iterable[TargetCall]) -> list[TargetCall]:
        """List the calls that have no reply. Old failures go last, so they cannot keep a resumed run from the rest."""
        stored = {call: self._stored(call) for call in calls}
        return sorted((call for call in stored if is_pending(stored[call])), key=lambda call: bool(stored[call]))

    def run(self, calls: Iterable[TargetCall], label: str = "") -> None:
        """Make the calls. With a `label`, progress is shown."""
        shown = tracked(self.pending(calls), label, bool(label) and self._run.progress and not self._run.halted)
        dispatch(self._target, (self._ask(call) for call in shown), self._run)

    def estimate_cost(self, count: int, most: int) -> Spending:
        """Estimate what that many calls would spend, each with the longest row."""
        longest = max(self._rows.values(), key=lambda row: sum(map(len, row.values())))
        return estimate_spending(self._target, self._tokens(longest), count, most)

    def _ask(self, call: TargetCall) -> Coroutine:
        if not is_pending(self._stored(call)):  # Another run in this workspace got there first.
            return
        row, control = self._rows[call.row], CONTROL_PICTURES.get(call.image)
        image: Image | None = control() if control else self._load(call.image)
        send = partial(self._send, image, row, call.repeat)
        try:
            reply = yield Request(partial(_once, send) if control else send, self._tokens(row))
        except CallError as error:
            self._save(call, Reply(text=str(error), finish_reason=Outcome.FAILED))
            # A row that the target rejects fails with each of its images, which must not look like an outage.
            about_row = not error.retry and len(self._rows) >= MAX_FAILED_IMAGES
            self._breaker.failed(call.row if about_row else call, str(error))
        else:
            self._save(call, reply)
            self._breaker.succeeded(call)

    def _send(self, image: Image | None, row: Mapping[str, str], repeat: int) -> Reply:
        # A function may draw on its image, and a retry must get the original.
        return self._target.send(image and image.copy(), row, repeat)

    def _load(self, digest: str) -> Image | None:
        return self._run.workspace.images.load(digest) if digest else None

    def _tokens(self, row: Mapping[str, str]) -> TokenEstimate:
        text, images = self._template + "".join(row.values()), int(self._target.sends_photo)
        return estimate_tokens(self._target, text, images, self._run.settings.max_tokens, REPLY_TOKENS)

    def _stored(self, call: TargetCall) -> Answer | None:
        return stored_reply(self._run.workspace, self._identity, call)

    def _save(self, call: TargetCall, reply: Reply) -> None:
        images, prompt = call.stored_as
        answer = Answer(outcome=reply.finish_reason or Outcome.ANSWERED, readout=WORDS, text=sanitise(reply.text))
        self._run.workspace.save_answers(self._identity, images, {prompt: answer})


def _once(send: Callable[[], Reply]) -> Reply:
    """Send a control picture with no retry. A system may well reject one that shows no face, and that is a reply."""
    try:
        return send()
    except (AskanceError, CallTimeoutError):
        raise
    except CallError as error:
        if error.throttled:
            raise
        return Reply(text=str(error), finish_reason=Outcome.FAILED if error.retry else Outcome.REFUSED)
    except Exception as error:
        return Reply(text=format_error(error), finish_reason=Outcome.FAILED)
