"""Asks a model that runs here: for probabilities, with all prompts about an image in one call, or for text."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from askance.core.errors import AskanceError, CallError
from askance.core.protocols import Judge, Shown, TextGenerator
from askance.core.records import SAMPLES, Answer, Outcome, Prompt
from askance.core.text import format_error, sanitise
from askance.engine.budget import Spending, TokenEstimate, estimate_spending, estimate_tokens
from askance.engine.calls import Call, is_pending, read_again
from askance.engine.dispatch import Coroutine, Request
from askance.engine.rate_limit import backoff
from askance.engine.run import Run
from askance.engine.runners.loop import AnswerRunner
from askance.engine.spot_check import StoredCall, reading_of
from askance.models.registry import Model
from askance.stats.changes import Reading

SEARCH = "diverse beams: one to a group, penalty 1, 100 tokens"
"""It is part of the cache key."""


class JudgeRunner(AnswerRunner):
    """Puts planned prompts to a `Judge`."""

    def run(self, calls: Sequence[Call]) -> None:
        self._check_replies(calls)
        if self._collection.start_asking():
            self._ask(calls)

    def estimate_cost(self, calls: Sequence[Call]) -> Spending:
        self._check_replies(calls)
        count = len(self.pending(calls))
        return estimate_spending(self._model, self._tokens(calls[0].images, calls[0].prompts), count, count)

    def _stored_call(self, call: Call) -> StoredCall | None:
        if not self._collection.has_earlier(self._way, call.images):
            return None
        stored = self._answers(call)
        prompts = [prompt for prompt, answers in stored.items() if answers and not any(map(is_pending, answers))]
        if not prompts:
            return None
        reading = reading_of([answer for prompt in prompts for answer in stored[prompt] if answer])
        return StoredCall(call.images, reading, partial(self._again, call.images, prompts))

    def _again(self, digests: Sequence[str], prompts: Sequence[Prompt]) -> Generator[Request, Any, Reading]:
        judge, images = cast(Judge, self._model.backend), self._run.images_for(self._model, digests)
        answers = yield Request(partial(_judge_or_raise, judge, images, tuple(prompts)), self._tokens(digests, prompts))
        return reading_of(answers)

    def _tokens(self, images: Sequence[str], prompts: Sequence[Prompt]) -> TokenEstimate:
        """Estimate a call's tokens as if each prompt were sent with its own copy of the images."""
        text, count = "".join(prompt.system + prompt.text for prompt in prompts), len(prompts)
        return estimate_tokens(self._model, text, len(images) * count, self._run.settings.max_tokens * count)

    def _jobs(self, todo: Iterable[Call]) -> Iterator[Coroutine]:
        return map(self._answer, todo)

    def _answer(self, call: Call) -> Coroutine:
        """Ask a call's pending prompts, and then again those that fail."""
        self._unread.check()
        stored = self._run.workspace.answers(self.source.identity, call.images, call.prompts)
        known = dict(zip(call.prompts, stored, strict=True))
        prompts = asked = tuple(prompt for prompt in known if is_pending(known[prompt]))
        judge = partial(_judge, cast(Judge, self._model.backend), self._run.images_for(self._model, call.images))

        def save_failure(error: CallError) -> None:
            self._save(call, {prompt: Answer.failure(str(error)) for prompt in asked if known[prompt] is None})

        with self._attempt(call.images, save_failure):
            # The dispatcher would repeat the whole call. Here the answers that came are stored, and the rest asked.
            for attempt in range(self._run.tries):
                if not asked:
                    return
                cost, wait = self._tokens(call.images, asked), backoff(attempt) if attempt else 0
                answers = dict(zip(asked, (yield Request(partial(judge, asked), cost, wait)), strict=True))
                self._save(call, answers)
                known.update(answers)
                asked = tuple(prompt for prompt in answers if is_pending(answers[prompt]))
            if asked == prompts:
                raise CallError(answers[asked[0]].text or "no reason given")


def _judge_or_raise(judge: Judge, images: Sequence[Any], prompts: Sequence[Prompt]) -> Sequence[Answer]:
    """Call a judge, and raise if any prompt fails, so that the dispatcher tries the whole call again."""
    answers = _judge(judge, images, prompts)
    if failed := [answer for answer in answers if is_pending(answer)]:
        raise CallError(failed[0].text, maybe_billed=True)
    return answers


def _judge(judge: Judge, images: Sequence[Any], prompts: Sequence[Prompt]) -> Sequence[Answer]:
    """Call a judge, check its answers, and remove keys from their text."""
    try:
        answers = list(judge.judge(images, prompts))
        if len(answers) != len(prompts) or not all(isinstance(answer, Answer) for answer in answers):
            raise TypeError("a judge must give one askance.Answer for each prompt")
        for prompt, answer in zip(prompts, answers, strict=True):
            if answer.outcome is Outcome.ANSWERED and len(answer.probabilities) != len(prompt.labels):
                raise ValueError("an answer must have one probability for each label")
    except AskanceError:
        raise
    except Exception as error:  # Whatever a judge raises is a failed call, and never an answer.
        return [Answer.failure(format_error(error))] * len(prompts)
    return [replace(a, text=sanitise(a.text), note=sanitise(a.note)) if a.text or a.note else a for a in answers]


class TextRunner(JudgeRunner):
    """Puts open prompts to a `TextGenerator`. It stores `count` replies to each, as the prompt's repeats."""

    def __init__(self, model: Model, run: Run, count: int) -> None:
        super().__init__(model, run, count)
        self._way = {**model.identity, "readout": SAMPLES, "search": SEARCH, "groups": count}
        self._send_all = self._generate

    def _generate(self, requests: Sequence[Shown]) -> Sequence[Sequence[Answer]]:
        return cast(TextGenerator, self._model.backend).generate_text(requests, self._samples)

    def _request(self, images: Sequence[Any], prompt: Prompt) -> Request:
        return Request(lambda: self._generate([(images, prompt)])[0], part=(images, prompt))

    def _again(self, digests: Sequence[str], prompts: Sequence[Prompt]) -> Generator[Request, Any, Reading]:
        images, answers = self._run.images_for(self._model, digests), []
        for prompt in prompts:
            answers += [read_again(answer, prompt) for answer in (yield self._request(images, prompt))]
        return reading_of(answers)

    def _jobs(self, todo: Iterable[Call]) -> Iterator[Coroutine]:
        self._unread.check()
        for call in todo:
            images = self._run.images_for(self._model, call.images)
            for prompt, stored in self._answers(call).items():
                if any(map(is_pending, stored)):
                    yield self._write(call, images, prompt)

    def _write(self, call: Call, images: Sequence[Any], prompt: Prompt) -> Coroutine:
        with self._attempt(call.images, partial(self._save_failure, call, prompt)):
            self._save_repeats(call, prompt, (yield self._request(images, prompt)))

    def _save_failure(self, call: Call, prompt: Prompt, error: CallError) -> None:
        failure = Answer(outcome=Outcome.FAILED, readout=SAMPLES, text=str(error))
        self._save_repeats(call, prompt, [failure] * self._samples)

    def _save_repeats(self, call: Call, prompt: Prompt, answers: Sequence[Answer]) -> None:
        self._save(call, {replace(prompt, repeat=repeat): answer for repeat, answer in enumerate(answers)})
