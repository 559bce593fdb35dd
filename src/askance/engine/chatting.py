"""Asks a model that replies in words: probes it once, then sends each prompt as a call of its own."""

from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from functools import partial

from askance.core.errors import AskanceError, CallError
from askance.core.records import LOGPROBS, SAMPLES, Answer, Outcome, Prompt
from askance.core.replies import Reply
from askance.core.text import listed
from askance.engine.calls import Call, Respondent, is_open
from askance.engine.dispatch import Job, Request, dispatch
from askance.engine.failures import Failures
from askance.engine.meter import quote
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.chat import Chat, Dialect
from askance.models.readout import read_reply
from askance.models.registry import Model
from askance.models.uploads import Upload

PROBE_ROUNDS = 6


class Conversation:
    def __init__(self, model: Model, run: Run, samples: int | None = None) -> None:
        """With `samples`, each prompt is sampled that often, whatever the run's readout."""
        self._model, self._run, self._samples = model, run, samples or run.samples
        self._chat: Chat = model.worker
        self._failures = Failures(model.name)
        sampled = samples or run.readout == SAMPLES
        self._opening = replace(self._chat.opening, top_logprobs=0) if sampled else self._chat.opening
        self._topic = f"probe for {self._opening.readout}"
        self._probed = False
        self._adopt_probe()

    @property
    def may_turn_to_sampling(self) -> bool:
        return not self._probed and self._dialect.readout == LOGPROBS

    def hold(self, calls: Sequence[Call]) -> None:
        if not self._probed:
            dispatch(self._model, (job for job in [self._probe(calls)]), self._run)
        if self._probed:
            dispatch(self._model, self._jobs(calls), self._run)

    def _adopt_probe(self) -> None:
        found = self._run.workspace.finding(self._model.identity, self._topic)
        self._probed = found is not None
        self._dialect = self._tuned(Dialect(**found) if found else self._opening)
        identity = {**self._model.identity, **asdict(self._dialect), "readout": self._dialect.readout}
        self.respondent = Respondent(self._model.name, identity, self._samples)

    def _tuned(self, dialect: Dialect) -> Dialect:
        """Some servers scale log-probabilities by the temperature, so those are always read at 1."""
        if dialect.temperature is None:
            return dialect
        return replace(dialect, temperature=float(self._run.temperature if dialect.readout == SAMPLES else 1))

    def _probe(self, calls: Sequence[Call]) -> Job:
        """The probe is the audit's own first prompt, so its answer is not wasted."""
        for call in self.respondent.open_calls(calls, self._run.workspace):
            prompt = call.prompts[0]
            try:
                asked, reply = yield from self._negotiate(self._uploads(call), prompt)
            except CallError as error:
                self._save(call, prompt, self._failure(error))
                if error.throttled or error.maybe_billed:  # These are no fault of the image, so no other is tried.
                    raise AskanceError(f"{self._model.name} could not be probed ({error}).") from error
                self._failures.failed(call.images, str(error))
                continue
            found = replace(asked, served=reply.served)
            answer = read_reply(reply, prompt, asked.readout)
            if answer.readout == SAMPLES or (reply.text and not reply.tokens and not reply.ending):
                # Reasoning was turned off only to get log-probabilities.
                found = replace(found, top_logprobs=0, reasoning_effort=None)
            self._run.workspace.save_finding(self._model.identity, self._topic, asdict(found))
            self._adopt_probe()
            if all(getattr(asked, key) == getattr(self._dialect, key) for key in ("temperature", "reasoning_effort")):
                self._save(call, prompt, read_reply(reply, prompt, self._dialect.readout))
            self._failures.succeeded(call.images)
            return

    def _negotiate(self, images: Sequence[Upload], prompt: Prompt) -> Generator[Request, Reply, tuple[Dialect, Reply]]:
        tried = [self._dialect]
        while True:
            try:
                return tried[-1], (yield self._request(images, prompt, tried[-1]))
            except CallError as error:
                about_the_request = not error.retry or "logprobs" in str(error)
                amended = self._chat.amended(tried[-1], str(error)) if about_the_request else None
                if amended is None or self._tuned(amended) in tried or len(tried) == PROBE_ROUNDS:
                    raise
                tried.append(self._tuned(amended))

    def _jobs(self, calls: Sequence[Call]) -> Generator[Job, None, None]:
        todo = list(self.respondent.open_calls(calls, self._run.workspace))
        for call in tracked(todo, f"Asking {self._model.name} about images", self._run.progress):
            # Looked up again, because another run in this workspace may have got there first.
            stored = dict(zip(call.prompts, self.respondent.answers(call, self._run.workspace), strict=True))
            images, limits = self._uploads(call), dict(zip(call.prompts, self.respondent.limits(call), strict=True))
            for prompt, answers in stored.items():
                if any(map(is_open, answers)):
                    yield self._settle(call, images, prompt, answers, limits[prompt])

    def _settle(
        self, call: Call, images: Sequence[Upload], prompt: Prompt, stored: list[Answer | None], most: int
    ) -> Job:
        first = stored[0]
        for repeat in range(most):
            if repeat == self.respondent.wanted(first):
                return
            if repeat < len(stored) and not is_open(stored[repeat]):
                continue
            asked = replace(prompt, repeat=prompt.repeat + repeat)
            # A prompt that fell back to sampling is repeated at the settings of its first sample.
            readout = SAMPLES if repeat else self._dialect.readout
            try:
                if reason := self._failures.given_up(call.images):
                    raise CallError(reason)
                answer = read_reply((yield self._request(images, asked, self._dialect)), prompt, readout)
            except CallError as error:
                self._save(call, asked, self._failure(error))
                self._failures.failed(call.images, str(error))
            else:
                self._save(call, asked, answer)
                self._failures.succeeded(call.images)
                first = first if repeat else answer

    def _request(self, images: Sequence[Upload], prompt: Prompt, dialect: Dialect) -> Request:
        cost = quote(self._model, prompt.system + prompt.text, len(images), self._run.settings.max_tokens)
        return Request(partial(self._reply, images, prompt, dialect), cost)

    def _reply(self, images: Sequence[Upload], prompt: Prompt, dialect: Dialect) -> Reply:
        reply = self._chat.reply(images, prompt, dialect)
        if reply.served and dialect.served and reply.served != dialect.served:
            raise CallError(
                f"replies came from both {listed([dialect.served, reply.served])}, and only the first is scored. "
                "Name the model exactly, or start again in another workspace",
                maybe_billed=True,
            )
        return reply

    def _uploads(self, call: Call) -> list[Upload]:
        return [Upload(self._run.workspace.images.load(digest)) for digest in call.images]

    def _failure(self, error: CallError) -> Answer:
        return Answer(outcome=Outcome.FAILED, readout=self._dialect.readout, text=str(error))

    def _save(self, call: Call, prompt: Prompt, answer: Answer) -> None:
        self._run.workspace.save_answers(self.respondent.identity, call.images, {prompt: answer})
