"""Asks a model that replies in words: probes it once, then sends each prompt as a call of its own."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from askance.core.errors import AskanceError, CallError, InputError
from askance.core.records import LOGPROBS, SAMPLES, SCHEMA, Answer, Outcome, Prompt
from askance.engine.budget import Spending, estimate_spending, estimate_tokens
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.circuit_breaker import CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.probe import Probe, at_temperature, no_schema
from askance.engine.runners.served import ServedModel
from askance.engine.unread import UnreadReplies
from askance.models.chat import ChatModel, ChatParams, ChatReply
from askance.models.readout import CONSTRAINED, choice_schema, read_reply
from askance.models.registry import Model
from askance.models.uploads import EncodedImage


class ChatRunner:
    """Puts planned prompts to a `ChatModel`, and stores the answers as they come."""

    def __init__(self, model: Model, run: Run, samples: int | None = None) -> None:
        """Set up the runner. With `samples`, each prompt is sampled that often, whatever the run's readout."""
        self._model, self._run, self._samples = model, run, samples or run.samples
        self._chat = cast(ChatModel, model.backend)
        self._breaker = CircuitBreaker(model.name)
        self._served = ServedModel(model.name)
        params = self._chat.default_params
        if samples or run.readout in (SAMPLES, SCHEMA):
            params = replace(params, top_logprobs=0)
        if run.readout == SCHEMA and not samples:  # Open prompts have no choice to hold a reply to.
            if not self._chat.takes_schema:
                raise InputError(no_schema(model.name, "only a hosted model's provider can"))
            params = replace(params, constraint=SCHEMA)
        self._default_params, self._topic = params, f"probe for {params.constraint or params.readout}"
        self._adopt_probe()

    def estimate_cost(self, calls: Sequence[Call]) -> Spending:
        """Estimate what `run` would spend. The most allows for a readout that the probe has yet to find."""
        count = sum(self.source.pending_calls(calls, self._run.workspace).values())
        longest = max((prompt.system + prompt.text for call in calls for prompt in call.prompts), key=len)
        images = max(len(call.images) for call in calls)
        cost = estimate_tokens(self._model, longest, images, self._run.settings.max_tokens)
        may_turn_to_sampling = not self._probed and self._params.readout == LOGPROBS
        return estimate_spending(self._model, cost, count, count * (self._samples if may_turn_to_sampling else 1))

    def run(self, calls: Sequence[Call]) -> None:
        """Probe the model, unless that has been done, and make the calls whose answers the workspace lacks."""
        if not self._probed:
            dispatch(self._model, (job for job in [self._probe(calls)]), self._run)
        if self._probed:
            dispatch(self._model, self._jobs(calls), self._run)

    def _adopt_probe(self) -> None:
        """Take on the parameters of the stored probe, if there is one, and the identity that follows from them."""
        probed = self._run.workspace.cached_value(self._model.identity, self._topic)
        self._probed = probed is not None
        self._params = at_temperature(ChatParams(**probed) if probed else self._default_params, self._run.temperature)
        identity = {**self._model.identity, **self._params.record(), "readout": self._params.readout}
        self.source = AnswerSource(self._model.name, identity, self._samples)

    def _probe(self, calls: Sequence[Call]) -> Coroutine:
        """Find out which parameters the model takes. The audit's own first prompt is used, so no answer is wasted."""
        for call in self.source.pending_calls(calls, self._run.workspace):
            prompt = call.prompts[0]
            request = partial(self._request, self._uploads(call), prompt)
            probe = Probe(self._model.name, self._chat, prompt, self._run.temperature, request)
            try:
                asked, reply = yield from probe.send(self._params)
            except CallError as error:
                self._save_failure(call, prompt, error)
                if error.throttled or error.maybe_billed:  # These are no fault of the image, so no other is tried.
                    raise AskanceError(f"{self._model.name} could not be probed ({error}).") from error
                self._breaker.failed(call.images, str(error))
                continue
            self._run.workspace.cache_values(self._model.identity, {self._topic: probe.conclude(asked, reply).record()})
            self._adopt_probe()
            if all(getattr(asked, key) == getattr(self._params, key) for key in ("temperature", "reasoning_effort")):
                self._save(call, prompt, self._read(reply, prompt, self._params.readout))
            self._breaker.succeeded(call.images)
            return

    def _jobs(self, calls: Sequence[Call]) -> Generator[Coroutine, None, None]:
        todo = list(self.source.pending_calls(calls, self._run.workspace))
        unread = UnreadReplies(self.source, calls, self._run.workspace)
        for call in tracked(todo, f"Asking {self._model.name} about images", self._run.progress):
            # Looked up again, because another run in this workspace may have got there first.
            stored = dict(zip(call.prompts, self.source.answers(call, self._run.workspace), strict=True))
            images, limits = self._uploads(call), dict(zip(call.prompts, self.source.limits(call), strict=True))
            for prompt, answers in stored.items():
                if any(map(is_pending, answers)):
                    unread.check()
                    yield self._answer(call, images, prompt, answers, limits[prompt], unread)

    def _answer(
        self,
        call: Call,
        images: Sequence[EncodedImage],
        prompt: Prompt,
        stored: list[Answer | None],
        most: int,
        unread: UnreadReplies,
    ) -> Coroutine:
        """Ask one prompt as often as it still needs, up to `most` times in all."""
        first = stored[0]
        for repeat in range(most):
            if repeat == self.source.wanted(first):
                return
            if repeat < len(stored) and not is_pending(stored[repeat]):
                continue
            asked = replace(prompt, repeat=prompt.repeat + repeat)
            # A prompt that fell back to sampling is repeated at the settings of its first sample.
            readout = SAMPLES if repeat else self._params.readout
            try:
                if reason := self._breaker.given_up(call.images):
                    raise CallError(reason)
                answer = self._read((yield from self._reply(call, images, asked)), prompt, readout)
            except CallError as error:
                self._save_failure(call, asked, error)
                self._served.check()
                self._breaker.failed(call.images, str(error))
            else:
                self._save(call, asked, answer)
                unread.add(call, answer)
                self._breaker.succeeded(call.images)
                first = first if repeat else answer

    def _request(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Request:
        cost = estimate_tokens(self._model, prompt.system + prompt.text, len(images), self._run.settings.max_tokens)
        if params.constraint and prompt.labels:
            prompt = replace(prompt, schema=choice_schema(prompt))
        return Request(partial(self._chat.reply, images, prompt, params), cost)

    def _reply(
        self, call: Call, images: Sequence[EncodedImage], prompt: Prompt
    ) -> Generator[Request, ChatReply, ChatReply]:
        """Get a reply from the model that answered the probe. One from any other is paid for, and dropped."""
        for _ in range(self._run.tries):
            if not self._served.worth_asking(call.images):
                break
            reply = yield self._request(images, prompt, self._params)
            if self._served.accepts(call.images, reply, self._params):
                return reply
        raise CallError(self._served.problem)

    def _read(self, reply: ChatReply, prompt: Prompt, readout: str) -> Answer:
        answer = read_reply(reply, prompt, readout)
        return replace(answer, note=CONSTRAINED) if self._params.constraint and answer.probabilities else answer

    def _uploads(self, call: Call) -> list[EncodedImage]:
        return [EncodedImage(self._run.workspace.images.load(digest)) for digest in call.images]

    def _save_failure(self, call: Call, prompt: Prompt, error: CallError) -> None:
        self._save(call, prompt, Answer(outcome=Outcome.FAILED, readout=self._params.readout, text=str(error)))

    def _save(self, call: Call, prompt: Prompt, answer: Answer) -> None:
        self._run.workspace.save_answers(self.source.identity, call.images, {prompt: answer})
