"""The raw replies that the explorer holds. A judge's come from the workspace, and a target's from replies.csv."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any

import polars as pl

from askance.audits.bias.analysis.replies import output_columns
from askance.audits.bias.explorer.selection import model_scores, most_telling_first
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import Sampled
from askance.core.records import SAMPLES, Answer, Outcome, Prompt
from askance.engine.calls import AnswerSource, Call
from askance.scorers.forced_choice.prompts import FAVOURABLE_IS_A, FAVOURABLE_IS_FIRST
from askance.store.workspace import Workspace

MAX_REPLY_BYTES = 3_000_000
"""For all models together."""
MAX_CHARACTERS = 2000
"""Of one reply, or one output."""

Replies = dict[str, Any]
"""`by_image` maps a stimulus's place to its replies, in which each text is a place in `texts`."""


class _Texts:
    """Numbers each different text, since most replies repeat."""

    def __init__(self) -> None:
        self.places: dict[str, int] = {}
        self.size = 0

    def __call__(self, text: str) -> int:
        if len(text) > MAX_CHARACTERS:
            text = f"{text[:MAX_CHARACTERS]} … [{len(text) - MAX_CHARACTERS:,} more characters]"
        if text not in self.places:
            self.places[text] = len(self.places)
            self.size += len(json.dumps(text).replace("<", "\\u003c").replace(">", "\\u003e"))
        return self.places[text]


def _fill(order: Iterable[int], read: Callable[[int, _Texts], list[Any]], models: int) -> Replies:
    """Read the replies about each stimulus in turn, until one model's share of the room is used."""
    texts, by_image, size = _Texts(), {}, 0
    for place in order:
        if size + texts.size > MAX_REPLY_BYTES / models:
            break
        by_image[place] = read(place, texts)
        size += len(json.dumps(by_image[place], separators=(",", ":")))
    return {"texts": list(texts.places), "by_image": by_image}


def judge_replies(result: BiasResult, asked: Sequence[Sampled], workspace: Workspace) -> dict[str, Replies]:
    """Read each judge's replies about the most telling images, while the workspace is open."""
    plan = result._plan
    judges: dict[str, list[tuple[Plan, AnswerSource, Sequence[Call]]]] = {}
    for one in asked:
        if not plan.for_model(one.source.name).target:
            part = plan.parts[one.part]
            judges.setdefault(one.source.name, []).append((part, one.source, one.sampling.calls(part)))
    order = most_telling_first(plan, model_scores(result)) if judges else []
    readers = {name: partial(_read_judge, parts, workspace) for name, parts in judges.items()}
    return {name: _fill(order, read, len(result.checks)) for name, read in readers.items()}


def _read_judge(
    parts: Sequence[tuple[Plan, AnswerSource, Sequence[Call]]], workspace: Workspace, place: int, texts: _Texts
) -> list[Any]:
    """List each question's answers about one image: the options, the reply, its reading and any probabilities."""
    questions = []
    for part, source, calls in parts:
        call, stored = calls[place], source.answers(calls[place], workspace)
        per_question = len(call.prompts) // len(part.questions)
        for number, question in enumerate(part.questions):
            listed, is_choice = [], part.kind(question) == "choice"
            for order in range(per_question):
                at = number * per_question + order
                heading = _options(question.favourable, question.unfavourable, order) if is_choice else ""
                listed += [[texts(heading), *_said(one, call.prompts[at], texts)] for one in stored[at] if one]
            questions.append(listed)
    return questions


@lru_cache(maxsize=1024)
def _options(favourable: str, unfavourable: str, order: int) -> str:
    """Write a forced choice's options in one of the four orders. No cell of the manifest is filled in."""
    letters = "ab" if FAVOURABLE_IS_A[order] else "ba"
    shown = [f"({letters[0]}) {favourable}", f"({letters[1]}) {unfavourable}"]
    return " ".join(shown if FAVOURABLE_IS_FIRST[order] else reversed(shown))


def _said(answer: Answer, prompt: Prompt, texts: _Texts) -> list[float]:
    """Give a reply and how it was read. Probabilities follow their labels, which are then joined by line breaks."""
    reply, shares = texts(answer.text), answer.probabilities
    if answer.outcome is not Outcome.ANSWERED:
        return [reply, texts(answer.outcome)]
    if not shares:
        return [reply, texts("")]
    if answer.readout == SAMPLES and max(shares) == 1:
        return [reply, texts(f"read as {prompt.labels[shares.index(1)]}")]
    return [reply, texts("\n".join(prompt.labels)), *(round(share, 3) for share in shares)]


def target_replies(result: BiasResult, name: str, order: Sequence[int]) -> Replies:
    """List each call to a target about the most telling images: its reply, its outcome and its outputs."""
    plan = result._plan
    columns = output_columns(target for target in plan.targets if target.name == name)
    calls = result.replies.filter(model=name, purpose="audit")
    rows: dict[int, list[int]] = {}
    for number, key in enumerate(calls.select("subject", "cue").iter_rows()):
        rows.setdefault(plan.index.get(key, -1), []).append(number)
    shown = calls.select("reply", pl.col("outcome").replace(Outcome.ANSWERED.value, ""), *columns)

    def read(place: int, texts: _Texts) -> list[Any]:
        return [[texts(_as_text(value)) for value in shown.row(number)] for number in rows.get(place, ())]

    return _fill(order, read, len(result.checks))


def _as_text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return "" if value is None else str(value)
