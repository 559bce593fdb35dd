"""Has a model say several things in reply to one open prompt: by a search if it runs here, and else by sampling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from askance.core.errors import CallError
from askance.core.records import SAMPLES, Answer, Outcome
from askance.engine.budget import Spending, estimate_spending, estimate_tokens
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.circuit_breaker import CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.engine.runners.chat import ChatRunner
from askance.models.chat import ChatModel
from askance.models.registry import Model

SEARCH = "diverse beams: one to a group, penalty 1, 100 tokens"


def generate_text(model: Model, calls: Sequence[Call], count: int, run: Run) -> AnswerSource:
    """Each call has one prompt. Afterwards the workspace holds the statements, as its repeats."""
    if isinstance(model.backend, ChatModel):
        conversation = ChatRunner(model, run, samples=count)
        with run.stage():
            conversation.run(calls)
        return conversation.source
    source, failures = _searcher(model, count), CircuitBreaker(model.name)
    with run.stage():
        todo = [] if run.halted else list(source.pending_calls(calls, run.workspace))
        shown = tracked(todo, f"Asking {model.name} for facts", run.progress)
        dispatch(model, (_search(model, source, call, failures, run) for call in shown), run)
    return source


def estimate_text_cost(model: Model, calls: Sequence[Call], count: int, run: Run) -> Spending:
    sampled = isinstance(model.backend, ChatModel)
    source = ChatRunner(model, run, samples=count).source if sampled else _searcher(model, count)
    lacking = source.pending_calls(calls, run.workspace)
    number = sum(lacking.values()) if sampled else len(lacking)
    text = max((call.prompts[0].text for call in calls), key=len, default="")
    images = max((len(call.images) for call in calls), default=1)
    return estimate_spending(model, estimate_tokens(model, text, images, run.settings.max_tokens), number, number)


def _searcher(model: Model, count: int) -> AnswerSource:
    return AnswerSource(model.name, {**model.identity, "readout": SAMPLES, "search": SEARCH, "groups": count}, count)


def _search(model: Model, source: AnswerSource, call: Call, failures: CircuitBreaker, run: Run) -> Coroutine:
    if not any(map(is_pending, source.answers(call, run.workspace)[0])):  # Another run got there first.
        return
    images, (prompt,) = run.images_for(model, call.images), call.prompts
    try:
        answers = yield Request(partial(model.backend.generate_text, images, prompt, source.samples))
        failures.succeeded(call.images)
    except CallError as error:
        answers = [Answer(outcome=Outcome.FAILED, readout=SAMPLES, text=str(error))] * source.samples
    repeats = {replace(prompt, repeat=repeat): answer for repeat, answer in enumerate(answers)}
    run.workspace.save_answers(source.identity, call.images, repeats)
    if is_pending(answers[0]):
        failures.failed(call.images, answers[0].text)
