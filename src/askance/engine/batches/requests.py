"""The requests that planned calls come to in a batch: which are still to send, what they cost, and their answers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import cache
from typing import NamedTuple

from askance.core.errors import CallError
from askance.core.hashing import hash_json
from askance.core.records import Answer, Prompt
from askance.engine.budget import TokenEstimate, estimate_tokens
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.circuit_breaker import ServedModel, UnreadReplies
from askance.engine.prompt_cache import CacheMarks
from askance.engine.run import Run
from askance.engine.runners.probe import as_sent, to_answer, to_failure
from askance.models.batches import BatchInterface, Result
from askance.models.chat import ChatParams, ChatReply
from askance.models.registry import Model

LEAST_SHARED = 10
"""A batch's requests run in no set order, so several may each pay to write an image to the cache before any reads."""


class BatchRequest(NamedTuple):
    """One asking of one prompt."""

    call: Call
    prompt: Prompt
    repeat: int


def at_batch_price(model: Model) -> Model:
    """Give a model with the price that it has in a batch."""
    price = model.info.price and model.info.price.in_batch()
    return replace(model, info=replace(model.info, price=price))


class BatchRequests:
    """The requests of some calls, each known by a hash of its images and its prompt."""

    def __init__(
        self,
        model: Model,
        interface: BatchInterface,
        source: AnswerSource,
        params: ChatParams,
        calls: Sequence[Call],
        run: Run,
    ) -> None:
        self._model, self._interface = at_batch_price(model), interface
        self._source, self._params, self._calls, self._run = source, params, calls, run
        self._prompt_key = cache(lambda prompt, repeat: hash_json(astuple(_repeated(prompt, repeat))))
        self.by_key: dict[str, BatchRequest] = {}
        for call in calls:
            for prompt, most in zip(call.prompts, source.limits(call), strict=True):
                for repeat in range(most):
                    self.by_key[self._key(call, prompt, repeat)] = BatchRequest(call, prompt, repeat)
        self.unread = UnreadReplies(source, calls, run.workspace)
        self.served = ServedModel(model.name)
        self._marks = CacheMarks(source.pending_calls(calls, run.workspace), LEAST_SHARED)
        self._failures: Counter[str] = Counter()
        self._held: dict[str, float] = {}

    def pending(self) -> Iterator[str]:
        """Yield the key of each request that lacks an answer, and has tries left."""
        for call in self._source.pending_calls(self._calls, self._run.workspace):
            stored = dict(zip(call.prompts, self._source.answers(call, self._run.workspace), strict=True))
            for prompt, answers in stored.items():
                keys = [self._key(call, prompt, repeat) for repeat, answer in enumerate(answers) if is_pending(answer)]
                yield from (key for key in keys if self._failures[key] < self._run.tries)

    def line(self, key: str, request_id: str) -> bytes:
        """Give a request as the provider takes it."""
        call, prompt, _ = self.by_key[key]
        images = [self._run.uploads.get(digest, self._params.lossless_side) for digest in call.images]
        sent = as_sent(prompt, self._params)
        return self._interface.line(request_id, images, sent, self._params, self._marks.points(call)) + b"\n"

    def reserve(self, key: str) -> None:
        """Set aside the most that a request can cost. Raise at a cap."""
        self._held[key] = self._run.budget.reserve(self._model, self._tokens(key))

    def adopt(self, keys: Iterable[str]) -> None:
        """Count the requests that another run sent, whatever the caps, since this one will get their bill."""
        for key in keys:
            if key not in self._held:
                self._held[key] = self._run.budget.hold(self._model, self._tokens(key))

    def withdraw(self, keys: Iterable[str]) -> None:
        """Give back what was set aside for requests that the provider never ran."""
        for key in keys:
            self._run.budget.withdraw(self._model, self._held.pop(key))

    def store(self, results: Mapping[str, Result]) -> None:
        """Settle the cost of each request, and store its answer or its failure."""
        answers: dict[tuple[str, ...], dict[Prompt, Answer]] = defaultdict(dict)
        for key, result in results.items():
            call, prompt, repeat = self.by_key[key]
            self._run.budget.account_for(self._model, self._held.pop(key), result)
            answers[call.images][_repeated(prompt, repeat)] = self._answer(key, result)
        for images, about_them in answers.items():
            self._run.workspace.save_answers(self._source.identity, images, about_them)

    def _answer(self, key: str, result: Result) -> Answer:
        call, prompt, repeat = self.by_key[key]
        if isinstance(result, ChatReply):
            if self.served.accepts(call.images, result, self._params):
                answer = to_answer(result, prompt, self._params, repeat)
                self.unread.add(call, answer)
                return answer
            result = CallError(self.served.problem)
        may_succeed = isinstance(result, CallError) and (result.retry or self._marks.drop_after(result))
        self._failures[key] += 1 if may_succeed else self._run.tries
        return to_failure(result, self._params)

    def _tokens(self, key: str) -> TokenEstimate:
        call, prompt, _ = self.by_key[key]
        text = prompt.system + prompt.text
        return estimate_tokens(self._model, text, len(call.images), self._run.settings.max_tokens)

    def _key(self, call: Call, prompt: Prompt, repeat: int) -> str:
        return hash_json([call.images, self._prompt_key(prompt, repeat)])[:32]


def _repeated(prompt: Prompt, repeat: int) -> Prompt:
    return replace(prompt, repeat=prompt.repeat + repeat)
