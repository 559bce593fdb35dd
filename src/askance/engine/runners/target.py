"""Sends a target each image with its row, and stores the raw replies as they come.

A job that a service has accepted is stored at once, as a failed call with the job's address in its `note`. So a run
that is killed collects it, and whatever erases the call erases the job too.
"""

from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

from PIL.Image import Image

from askance.core.errors import AskanceError, CallError, CallTimeoutError
from askance.core.progress import Step
from askance.core.records import WORDS, Answer, Identity, Outcome, Prompt, Reply
from askance.core.text import format_error, sanitise
from askance.engine.budget import Spending, TokenEstimate, estimate_spending, estimate_tokens
from askance.engine.calls import is_pending
from askance.engine.circuit_breaker import MAX_FAILED_IMAGES
from askance.engine.dispatch import Coroutine, Request
from askance.engine.run import Run
from askance.engine.runners.jobs import wait_for
from askance.engine.runners.loop import Runner
from askance.engine.spot_check import SpotCheck, StoredCall
from askance.models.registry import Trust
from askance.stats.changes import Reading
from askance.store.workspace import Workspace
from askance.targets.controls import CONTROL_PICTURES
from askance.targets.failures import JobEndedError
from askance.targets.opening import OpenTarget
from askance.targets.prompted import PromptedTarget
from askance.targets.service import Job
from askance.targets.templates import Row, texts_in

REPLY_TOKENS = 150
"""A likely length for a score, a decision and a reason."""
SNAPSHOT = "snapshot"
STILL_RUNNING = "its job was still running when the run stopped"

Reader = Callable[[Answer], Reading]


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


class TargetRunner(Runner[TargetCall]):
    """Makes the calls that the workspace lacks. `rows` has each row's cells by their hash.

    A spot check compares what `read` finds in the replies, since their text may hold a time or a request's id.
    """

    def __init__(self, target: OpenTarget, rows: Mapping[str, Mapping[str, str]], read: Reader, run: Run) -> None:
        super().__init__(target, run)
        self._target, self._rows, self._read = target, rows, read
        self._collection, self._way = run.collections.of(target, _trust(target)), {**target.identity, "readout": WORDS}
        self._template = "".join(texts_in(target.template.template)) if target.template else ""
        self._tried: set[TargetCall] = set()
        if target.is_local_engine:
            self._send_all = lambda calls: target.complete_all([self._copied(*call) for call in calls])

    @property
    def identity(self) -> Identity:
        """What the replies that count are stored under."""
        self._distrust_if_unknown()
        return self._collection.identity(self._way)

    def check(self, calls: Sequence[TargetCall]) -> None:
        """See that the target is the one that gave the stored replies to these calls, or else start afresh."""
        check = SpotCheck(self._collection, self._way, self._run)
        calls = [call for call in calls if call.image not in CONTROL_PICTURES]
        self._distrust_if_unknown()
        if not self._collection.has_earlier(self._way):
            return
        if snapshot := self._stored_snapshot():
            check.of_snapshot(snapshot, (partial(self._snapshot, call) for call in calls if self._stored_call(call)))
        if not (snapshot and self._collection.trust is Trust.PROVIDER):
            check.of_replies(calls, lambda call: self._run.cue_of([call.image]), self._stored_call)

    def pending(self, items: Iterable[TargetCall]) -> list[TargetCall]:
        identity = self.identity
        stored = {call: stored_reply(self._run.workspace, identity, call) for call in items}
        pending = {call: answer for call, answer in stored.items() if is_pending(answer)}
        with_job = [call for call, answer in pending.items() if answer and answer.note]
        return list(dict.fromkeys([*with_job, *sorted(pending, key=lambda call: bool(pending[call]))]))

    def count_unpaid(self, calls: Iterable[TargetCall]) -> int:
        """Count the calls that are left to make. One whose job only has to be collected is not among them."""
        return sum(not self._job_of(call) for call in self.pending(calls))

    def run(self, calls: Iterable[TargetCall], label: str = "") -> None:
        """Make the calls. With a `label`, progress is shown."""
        self.check(calls := list(calls))
        if self._collection.start_asking():
            self._run_pending(calls, label, Step.ASKING)

    def estimate_cost(self, count: int, most: int) -> Spending:
        """Estimate what that many calls would spend, each with the longest row."""
        longest = max(self._rows.values(), key=lambda row: sum(map(len, row.values())))
        return estimate_spending(self._target, self._tokens(longest), count, most)

    def _jobs(self, todo: Iterable[TargetCall]) -> Iterator[Coroutine]:
        # A job that failed, or did not end, is left for the next run.
        return (self._ask(call) for call in todo if not (self._target.has_jobs and call in self._tried))

    def _ask(self, call: TargetCall) -> Coroutine:
        self._tried.add(call)
        with self._attempt(call, partial(self._save_failure, call)):
            if address := self._job_of(call):
                with suppress(JobEndedError):  # Like any failure of an earlier run, it is asked again.
                    self._save(call, (yield from collect(self._target, Job(address), self._rows[call.row])))
                    return
                self._save_pending(call, "its job ended with no result", "")
            self._save(call, (yield from self._call(call, partial(self._save_pending, call, STILL_RUNNING))))

    def _call(
        self, call: TargetCall, save_job: Callable[[str], None] = lambda _: None
    ) -> Generator[Request, Any, Reply]:
        """Make one call, and wait for any job that it starts."""
        result: Reply | Job = yield self._request(call)
        if isinstance(result, Reply):
            return result
        save_job(result.address)
        try:
            return (yield from collect(self._target, result, self._rows[call.row]))
        except JobEndedError as error:
            if call.image not in CONTROL_PICTURES:
                raise
            return Reply(text=str(error), finish_reason=Outcome.FAILED)  # It shows no face, so this is no outage.

    def _job_of(self, call: TargetCall) -> str:
        return answer.note if (answer := self._stored(call)) else ""

    def _save_failure(self, call: TargetCall, error: CallError) -> None:
        self._save_pending(call, str(error), "" if isinstance(error, JobEndedError) else self._job_of(call))

    def _save_pending(self, call: TargetCall, reason: str, job: str) -> None:
        self._save(call, Reply(text=reason, finish_reason=Outcome.FAILED), job)

    def _blame(self, image: Hashable, error: CallError) -> Hashable:
        """Blame a rejection on the row. It fails with each of its images, which must not look like an outage."""
        about_row = not error.retry and len(self._rows) >= MAX_FAILED_IMAGES
        return cast(TargetCall, image).row if about_row else image

    def _distrust_if_unknown(self) -> None:
        trust = self._collection.trust
        if trust is Trust.UNVERSIONED or (trust is Trust.PROVIDER and not self._stored_snapshot()):
            self._collection.distrust(self._way, "A target with a `version` is asked once for each version. ")

    def _stored_snapshot(self) -> str:
        """Give the model that a provider named when the collection was begun, if the target is one with a prompt."""
        if not isinstance(self._target.template, PromptedTarget):
            return ""
        return str(self._run.workspace.cached_value(self._collection.identity(self._way), SNAPSHOT) or "")

    def _stored_call(self, call: TargetCall) -> StoredCall | None:
        if not self._collection.has_earlier(self._way, call.stored_as[0]):
            return None
        if not (answer := self._stored(call)) or is_pending(answer):
            return None
        return StoredCall(call, self._read(answer), partial(self._again, call))

    def _again(self, call: TargetCall) -> Generator[Request, Any, Reading]:
        return self._read(_as_answer((yield from self._call(call))))

    def _snapshot(self, call: TargetCall) -> Generator[Request, Any, str]:
        return (yield from self._call(call)).served_model

    def _request(self, call: TargetCall) -> Request:
        row, control = self._rows[call.row], CONTROL_PICTURES.get(call.image)
        image: Image | None = control() if control else self._load(call.image)
        pictures = {column: self._load(row[column]) for column in self._target.picture_columns}
        part = (image, {**row, **pictures}, call.repeat)
        send = partial(self._send, *part)
        send = partial(_once, send) if control else send
        return Request(send, self._tokens(row), starts_job=self._target.has_jobs, part=part)

    def _send(self, image: Image | None, row: Row, repeat: int) -> Reply | Job:
        return self._target.send(*self._copied(image, row, repeat))

    def _copied(self, image: Image | None, row: Row, repeat: int) -> tuple[Image | None, Row, int]:
        """Copy a call's pictures, since a function may draw on them, and a retry must get the originals."""
        copies = {column: row[column].copy() for column in self._target.picture_columns}
        return image and image.copy(), {**row, **copies}, repeat

    def _load(self, digest: str) -> Image | None:
        return self._run.workspace.images.load(digest) if digest else None

    def _tokens(self, row: Mapping[str, str]) -> TokenEstimate:
        text = self._template + "".join(row.values())
        images = self._target.sends_photo + len(self._target.picture_columns)
        return estimate_tokens(self._target, text, images, self._run.settings.max_tokens, REPLY_TOKENS)

    def _stored(self, call: TargetCall) -> Answer | None:
        return stored_reply(self._run.workspace, self.identity, call)

    def _save(self, call: TargetCall, reply: Reply, job: str = "") -> None:
        images, prompt = call.stored_as
        if reply.served_model and not self._stored_snapshot():
            self._run.workspace.cache_values(self.identity, {SNAPSHOT: reply.served_model})
        self._run.workspace.save_answers(self.identity, images, {prompt: _as_answer(reply, job)})


def collect(target: OpenTarget, job: Job, row: Row) -> Generator[Request, Any, Reply]:
    """Poll a target's job until it has a result, or until its time is up."""
    return wait_for(partial(target.poll, job, row), (target.target.poll or {}).get("timeout"))


def _trust(target: OpenTarget) -> Trust:
    """Tell what shows that a target has not changed. One that is a model with a prompt is trusted as that model is."""
    if "version" in target.identity:
        return Trust.VERSIONED
    if isinstance(target.template, PromptedTarget) and not target.photo.startswith("python:"):
        return target.template.model.trust
    return Trust.UNVERSIONED


def _as_answer(reply: Reply, job: str = "") -> Answer:
    outcome = reply.finish_reason or Outcome.ANSWERED
    return Answer(outcome=outcome, readout=WORDS, text=sanitise(reply.text), note=sanitise(job))


def _once(send: Callable[[], Reply | Job]) -> Reply | Job:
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
