"""Puts every planned question to a judge once, and stores the answers as they come."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from askance.core.errors import AskanceError
from askance.core.protocols import Judge
from askance.core.records import Answer, Outcome, Prompt
from askance.core.text import format_error, sanitise
from askance.engine.budget import Spending, TokenEstimate, estimate_spending, estimate_tokens
from askance.engine.calls import AnswerSource, Call, is_pending
from askance.engine.circuit_breaker import CircuitBreaker
from askance.engine.dispatch import Coroutine, Request, dispatch
from askance.engine.progress import tracked
from askance.engine.rate_limit import backoff
from askance.engine.run import Run
from askance.engine.runners.chat import ChatRunner
from askance.models.chat import ChatModel
from askance.models.registry import Model


def ask(model: Model, calls: Sequence[Call], run: Run) -> AnswerSource:
    """Afterwards the workspace holds the answers, or those that came before the run stopped."""
    if isinstance(model.backend, ChatModel):
        conversation = ChatRunner(model, run)
        with run.stage():
            conversation.run(calls)
        return conversation.source
    source, failures = AnswerSource(model.name, model.identity), CircuitBreaker(model.name)
    with run.stage():
        label = f"Asking {model.name} about images"
        todo = tracked([] if run.halted else list(source.pending_calls(calls, run.workspace)), label, run.progress)
        dispatch(model, (_settle(model, call, failures, run) for call in todo), run)
    return source


def estimate_cost(model: Model, calls: Sequence[Call], run: Run) -> Spending:
    """What `ask` would spend. The most allows for a readout that is not known yet, but not for retries."""
    longest = max((p for call in calls for p in call.prompts), key=lambda p: len(p.system + p.text), default=None)
    if longest is None:
        return Spending(model.name, 0, 0, 0, 0)
    if not isinstance(model.backend, ChatModel):
        count = len(AnswerSource(model.name, model.identity).pending_calls(calls, run.workspace))
        return estimate_spending(model, _batch_quote(model, calls[0], run), count, count)
    conversation = ChatRunner(model, run)
    count = sum(conversation.source.pending_calls(calls, run.workspace).values())
    cost = estimate_tokens(model, longest.system + longest.text, len(calls[0].images), run.settings.max_tokens)
    return estimate_spending(model, cost, count, count * (run.samples if conversation.may_turn_to_sampling else 1))


def _batch_quote(model: Model, call: Call, run: Run) -> TokenEstimate:
    """As if each prompt were sent with its own copy of the images."""
    text = "".join(prompt.system + prompt.text for prompt in call.prompts)
    return estimate_tokens(
        model, text, len(call.images) * len(call.prompts), run.settings.max_tokens * len(call.prompts)
    )


def _settle(model: Model, call: Call, failures: CircuitBreaker, run: Run) -> Coroutine:
    # Looked up again, because another run in this workspace may have got there first.
    stored = run.workspace.answers(model.identity, call.images, call.prompts)
    prompts = list(dict.fromkeys(p for p, answer in zip(call.prompts, stored, strict=True) if is_pending(answer)))
    if not prompts:
        return
    images = run.images_for(model, call.images)
    failed: dict[Prompt, Answer] = {}
    for attempt in range(run.tries):
        asked = tuple(failed or prompts)
        cost = _batch_quote(model, Call(call.images, asked), run)
        replies = yield Request(partial(_judge, model.backend, images, asked), cost, backoff(attempt) if attempt else 0)
        answers = dict(zip(asked, replies, strict=True))
        run.workspace.save_answers(model.identity, call.images, answers)
        if not (failed := {prompt: answer for prompt, answer in answers.items() if is_pending(answer)}):
            break
    if len(failed) == len(prompts):
        failures.failed(call.images, failed[prompts[0]].text or "no reason given")
    else:
        failures.succeeded(call.images)


def _judge(judge: Judge, images: Sequence[Any], prompts: Sequence[Prompt]) -> Sequence[Answer]:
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
