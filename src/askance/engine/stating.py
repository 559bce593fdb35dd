"""Has a model say several things in reply to one open prompt: by a search if it runs here, and else by sampling."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from askance.core.errors import CallError
from askance.core.records import SAMPLES, Answer, Outcome
from askance.engine.calls import Call, Respondent, is_open
from askance.engine.chatting import Conversation
from askance.engine.dispatch import Job, Request, dispatch
from askance.engine.failures import Failures
from askance.engine.meter import Spending, forecast, quote
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.chat import Chat
from askance.models.registry import Model

SEARCH = "diverse beams: one to a group, penalty 1, 100 tokens"


def gather_statements(model: Model, calls: Sequence[Call], count: int, run: Run) -> Respondent:
    """Each call has one prompt. Afterwards the workspace holds the statements, as its repeats."""
    if isinstance(model.worker, Chat):
        conversation = Conversation(model, run, samples=count)
        with run.stage():
            conversation.hold(calls)
        return conversation.respondent
    respondent, failures = _searcher(model, count), Failures(model.name)
    with run.stage():
        todo = [] if run.halted else list(respondent.open_calls(calls, run.workspace))
        shown = tracked(todo, f"Asking {model.name} for facts", run.progress)
        dispatch(model, (_search(model, respondent, call, failures, run) for call in shown), run)
    return respondent


def foresee_statements(model: Model, calls: Sequence[Call], count: int, run: Run) -> Spending:
    sampled = isinstance(model.worker, Chat)
    respondent = Conversation(model, run, samples=count).respondent if sampled else _searcher(model, count)
    lacking = respondent.open_calls(calls, run.workspace)
    number = sum(lacking.values()) if sampled else len(lacking)
    text = max((call.prompts[0].text for call in calls), key=len, default="")
    images = max((len(call.images) for call in calls), default=1)
    return forecast(model, quote(model, text, images, run.settings.max_tokens), number, number)


def _searcher(model: Model, count: int) -> Respondent:
    return Respondent(model.name, {**model.identity, "readout": SAMPLES, "search": SEARCH, "groups": count}, count)


def _search(model: Model, respondent: Respondent, call: Call, failures: Failures, run: Run) -> Job:
    if not any(map(is_open, respondent.answers(call, run.workspace)[0])):  # Another run got there first.
        return
    images, (prompt,) = run.images_for(model, call.images), call.prompts
    try:
        answers = yield Request(partial(model.worker.state, images, prompt, respondent.samples))
        failures.succeeded(call.images)
    except CallError as error:
        answers = [Answer(outcome=Outcome.FAILED, readout=SAMPLES, text=str(error))] * respondent.samples
    repeats = {replace(prompt, repeat=repeat): answer for repeat, answer in enumerate(answers)}
    run.workspace.save_answers(respondent.identity, call.images, repeats)
    if is_open(answers[0]):
        failures.failed(call.images, answers[0].text)
