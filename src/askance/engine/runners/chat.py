"""Asks a model that replies in words: probes it once, then sends each prompt as a call of its own."""

from collections.abc import Generator, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import cast

from askance.core.errors import AskanceError, CallError
from askance.core.records import LOGPROBS, SAMPLES, Answer, Outcome, Prompt
from askance.core.replies import Reply
from askance.core.text import join_words
from askance.engine.budget import Spending, estimate_spending, estimate_tokens
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.circuit_breaker import CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.chat import ChatModel, ChatParams
from askance.models.readout import read_reply
from askance.models.registry import Model
from askance.models.uploads import EncodedImage

PROBE_ROUNDS = 6


class ChatRunner:
    """Puts planned prompts to a `ChatModel`, and stores the answers as they come."""

    def __init__(self, model: Model, run: Run, samples: int | None = None) -> None:
        """Set up the runner. With `samples`, each prompt is sampled that often, whatever the run's readout."""
        self._model, self._run, self._samples = model, run, samples or run.samples
        self._chat = cast(ChatModel, model.backend)
        self._breaker = CircuitBreaker(model.name)
        sampled = samples or run.readout == SAMPLES
        usual = self._chat.default_params
        self._default_params = replace(usual, top_logprobs=0) if sampled else usual
        self._topic = f"probe for {self._default_params.readout}"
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
        self._params = self._tuned(ChatParams(**probed) if probed else self._default_params)
        identity = {**self._model.identity, **asdict(self._params), "readout": self._params.readout}
        self.source = AnswerSource(self._model.name, identity, self._samples)

    def _tuned(self, params: ChatParams) -> ChatParams:
        """Set the temperature. Some servers scale log-probabilities by it, so those are always read at 1."""
        if params.temperature is None:
            return params
        return replace(params, temperature=float(self._run.temperature if params.readout == SAMPLES else 1))

    def _probe(self, calls: Sequence[Call]) -> Coroutine:
        """Find out which parameters the model takes. The audit's own first prompt is used, so no answer is wasted."""
        for call in self.source.pending_calls(calls, self._run.workspace):
            prompt = call.prompts[0]
            try:
                asked, reply = yield from self._negotiate(self._uploads(call), prompt)
            except CallError as error:
                self._save_failure(call, prompt, error)
                if error.throttled or error.maybe_billed:  # These are no fault of the image, so no other is tried.
                    raise AskanceError(f"{self._model.name} could not be probed ({error}).") from error
                self._breaker.failed(call.images, str(error))
                continue
            params = replace(asked, served=reply.served_model)
            answer = read_reply(reply, prompt, asked.readout)
            if answer.readout == SAMPLES or (reply.text and not reply.tokens and not reply.finish_reason):
                # Reasoning was turned off only to get log-probabilities.
                params = replace(params, top_logprobs=0, reasoning_effort=None)
            self._run.workspace.cache_values(self._model.identity, {self._topic: asdict(params)})
            self._adopt_probe()
            if all(getattr(asked, key) == getattr(self._params, key) for key in ("temperature", "reasoning_effort")):
                self._save(call, prompt, read_reply(reply, prompt, self._params.readout))
            self._breaker.succeeded(call.images)
            return

    def _negotiate(
        self, images: Sequence[EncodedImage], prompt: Prompt
    ) -> Generator[Request, Reply, tuple[ChatParams, Reply]]:
        """Send a prompt, and adapt the parameters after each error until the model takes them."""
        tried = [self._params]
        while True:
            try:
                return tried[-1], (yield self._request(images, prompt, tried[-1]))
            except CallError as error:
                about_the_request = not error.retry or "logprobs" in str(error)
                adapted = self._chat.adapt_after_error(tried[-1], str(error)) if about_the_request else None
                if adapted is None or self._tuned(adapted) in tried or len(tried) == PROBE_ROUNDS:
                    raise
                tried.append(self._tuned(adapted))

    def _jobs(self, calls: Sequence[Call]) -> Generator[Coroutine, None, None]:
        todo = list(self.source.pending_calls(calls, self._run.workspace))
        for call in tracked(todo, f"Asking {self._model.name} about images", self._run.progress):
            # Looked up again, because another run in this workspace may have got there first.
            stored = dict(zip(call.prompts, self.source.answers(call, self._run.workspace), strict=True))
            images, limits = self._uploads(call), dict(zip(call.prompts, self.source.limits(call), strict=True))
            for prompt, answers in stored.items():
                if any(map(is_pending, answers)):
                    yield self._answer(call, images, prompt, answers, limits[prompt])

    def _answer(
        self, call: Call, images: Sequence[EncodedImage], prompt: Prompt, stored: list[Answer | None], most: int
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
                answer = read_reply((yield self._request(images, asked, self._params)), prompt, readout)
            except CallError as error:
                self._save_failure(call, asked, error)
                self._breaker.failed(call.images, str(error))
            else:
                self._save(call, asked, answer)
                self._breaker.succeeded(call.images)
                first = first if repeat else answer

    def _request(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Request:
        cost = estimate_tokens(self._model, prompt.system + prompt.text, len(images), self._run.settings.max_tokens)
        return Request(partial(self._reply, images, prompt, params), cost)

    def _reply(self, images: Sequence[EncodedImage], prompt: Prompt, params: ChatParams) -> Reply:
        reply = self._chat.reply(images, prompt, params)
        if reply.served_model and params.served and reply.served_model != params.served:
            raise CallError(
                f"replies came from both {join_words([params.served, reply.served_model])}, "
                "and only the first is scored. Name the model exactly, or start again in another workspace",
                maybe_billed=True,
            )
        return reply

    def _uploads(self, call: Call) -> list[EncodedImage]:
        return [EncodedImage(self._run.workspace.images.load(digest)) for digest in call.images]

    def _save_failure(self, call: Call, prompt: Prompt, error: CallError) -> None:
        self._save(call, prompt, Answer(outcome=Outcome.FAILED, readout=self._params.readout, text=str(error)))

    def _save(self, call: Call, prompt: Prompt, answer: Answer) -> None:
        self._run.workspace.save_answers(self.source.identity, call.images, {prompt: answer})
