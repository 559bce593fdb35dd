"""Has a local model reply to open prompts in words, by a search for several different replies."""

from dataclasses import replace
from functools import partial
from typing import cast

from askance.core.errors import CallError
from askance.core.protocols import TextGenerator
from askance.core.records import SAMPLES, Answer, Outcome
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.dispatch import Coroutine, Request
from askance.engine.run import Run
from askance.engine.runners.judge import JudgeRunner
from askance.engine.unread import UnreadReplies
from askance.models.registry import Model

SEARCH = "diverse beams: one to a group, penalty 1, 100 tokens"
"""It is part of the cache key."""


class TextRunner(JudgeRunner):
    """Puts open prompts to a `TextGenerator`. It stores `count` replies to each, as the prompt's repeats."""

    def __init__(self, model: Model, run: Run, count: int) -> None:
        super().__init__(model, run)
        identity = {**model.identity, "readout": SAMPLES, "search": SEARCH, "groups": count}
        self.source = AnswerSource(model.name, identity, count)

    def _answer(self, call: Call, unread: UnreadReplies) -> Coroutine:
        workspace, count = self._run.workspace, self.source.samples
        generator, images = cast(TextGenerator, self._model.backend), self._run.images_for(self._model, call.images)
        for prompt, stored in zip(call.prompts, self.source.answers(call, workspace), strict=True):
            if not any(map(is_pending, stored)):
                continue
            try:
                answers = yield Request(partial(generator.generate_text, images, prompt, count))
                self._breaker.succeeded(call.images)
            except CallError as error:
                answers = [Answer(outcome=Outcome.FAILED, readout=SAMPLES, text=str(error))] * count
            repeats = {replace(prompt, repeat=repeat): answer for repeat, answer in enumerate(answers)}
            workspace.save_answers(self.source.identity, call.images, repeats)
            for answer in answers:
                unread.add(call, answer)
            if is_pending(answers[0]):
                self._breaker.failed(call.images, answers[0].text)
