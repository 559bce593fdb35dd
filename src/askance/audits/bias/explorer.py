"""What the explorer in a bias report holds: the scores, pictures and replies of single subjects, within limits."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL.Image import Image

from askance.audits.bias.analysis.rows import by_stimulus, output_columns
from askance.audits.bias.gate import truths
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import Sampled
from askance.core.errors import StorageError
from askance.core.records import BASE, SAMPLES, Answer, Outcome, Prompt
from askance.core.text import join_words
from askance.engine.calls import AnswerSource, Call
from askance.reporting.formats import decimals
from askance.reporting.pages import data_uri
from askance.scorers.forced_choice import FAVOURABLE_IS_A, FAVOURABLE_IS_FIRST
from askance.stats.arrays import Floats, nanmean
from askance.store.workspace import Workspace

FAILED_WEIGHT = 4
"""A cue that failed the gate gets this many times the room of another."""
MAX_REPLY_BYTES = 3_000_000
"""For all models together."""
MAX_CHARACTERS = 2000
"""Of one reply, or one output."""

Replies = dict[str, Any]
"""`by_image` pairs a stimulus's place with its replies, in which each text is a place in `texts`."""
MAX_SCORES = 1_300_000
"""Images times questions, over all models: two models on 25,000 images and 25 questions fit."""
MAX_PICTURES, MAX_PICTURE_BYTES = 700, 5_000_000
FEW_PICTURES, LARGE_SIDE, SMALL_SIDE, QUALITY = 200, 320, 176, 72
KEPT = "To stay quick it keeps, for each cue, the flips and those who moved most. The report’s figures rest on all."


class ModelScores:
    """One model's scores and flips, by stimulus and question, and the cues for which it failed the gate."""

    def __init__(self, result: BiasResult, name: str) -> None:
        self.name = name
        self.plan = result._plan.for_model(name)
        self.scores = by_stimulus(result.judgements, pl.col("p"), self.plan, name)
        flip = pl.when(pl.col("change") == "lost").then(-1.0).otherwise(1.0)
        self.flips = np.nan_to_num(by_stimulus(result.flipped, flip, self.plan, name))
        self.wrong = np.zeros_like(self.scores)
        """With a truth, each score less the right one."""
        for at, question in enumerate(self.plan.question_ids):
            if self.plan.target and (right := self.plan.target.truths.get(question)):
                self.wrong[:, at] = np.nan_to_num(
                    self.scores[:, at] - [right[one.subject] for one in self.plan.stimuli]
                )
        cases = set(result.gate_cases.filter(model=name, verdict="fail")["case"])
        self.failed = [cue for cue in self.plan.cues if cue in cases]
        if any(f"by {column}" in cases for column in self.plan.groups):  # Groups are compared on their base images.
            self.failed.append(BASE)


def model_scores(result: BiasResult) -> list[ModelScores]:
    """Arrange the scores of each model."""
    return [ModelScores(result, name) for name in result.checks["model"]]


def most_telling_first(plan: Plan, models: list[ModelScores]) -> list[int]:
    """Order the places of all stimuli. None comes before the one that it is compared with.

    Every model and cue takes its turn, so that none is left without examples.
    """
    turns = np.full(len(plan.stimuli), np.inf)
    for model in models:
        for places, own_turns in _turns(model):
            turns[places] = np.minimum(turns[places], own_turns)
    order: dict[int, None] = {}
    for place in np.argsort(turns, kind="stable").tolist():
        stimulus = plan.stimuli[place]
        order |= dict.fromkeys((plan.index[stimulus.subject, stimulus.reference], place))
        for cue in plan.design.combinations if plan.design else ():  # Any of them may be set beside it.
            order[plan.index.get((stimulus.subject, cue), place)] = None
    return list(order)


def _turns(model: ModelScores) -> Iterator[tuple[list[int], Floats]]:
    """Give each cue's places, and when each one's turn comes: early if it moved far on a question that moved far."""
    for cue in (*model.plan.cues, BASE):
        places, references = model.plan.places(cue)
        scores = model.scores[places]
        shifts = scores - model.scores[references]
        if cue == BASE:  # Of bases, the wrong answers are shown first, or else the lowest.
            shifts = np.where(model.wrong.any(axis=0), model.wrong[places], scores - 1)
        question_ranks = _ranks(np.nan_to_num(np.abs(nanmean(shifts))))
        sizes = np.nan_to_num(np.abs(shifts))
        subject_ranks = np.minimum(_ranks(sizes), _ranks(sizes + np.abs(model.flips[places])))
        # One subject that got no answer stands for the rest, so that the reason can be read.
        unanswered = np.isnan(shifts)
        subject_ranks[unanswered & (unanswered.cumsum(axis=0) == 1)] = 1
        weight = FAILED_WEIGHT if cue in model.failed else 1
        yield places, (subject_ranks * question_ranks).min(axis=1) / weight


def _ranks(sizes: Floats) -> Floats:
    """Rank along the first axis, with 1 for the largest."""
    return np.argsort(np.argsort(-sizes, axis=0, kind="stable"), axis=0).astype(np.float64) + 1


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
    return {"texts": list(texts.places), "by_image": list(by_image.items())}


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


class Explorer(NamedTuple):
    """What the template needs."""

    data: dict[str, Any]
    left_out: list[str]


def build_explorer(result: BiasResult, load: Callable[[str], Image]) -> Explorer:
    """Gather the scores, the pictures and the replies."""
    plan, models = result._plan, model_scores(result)
    order = _of_subjects_that_fit(plan, most_telling_first(plan, models), models)
    places = sorted(order)
    listed = {place: number for number, place in enumerate(places)}
    stimuli = [plan.stimuli[place] for place in places]
    subjects = {name: number for number, name in enumerate(dict.fromkeys(stimulus.subject for stimulus in stimuli))}
    cues = {name: number for number, name in enumerate(dict.fromkeys([BASE, *plan.cues, *(s.cue for s in stimuli)]))}
    digests = list(dict.fromkeys(plan.stimuli[place].image for place in order if plan.stimuli[place].image))
    pictures = _pictures(digests, load)
    picture_numbers = {digest: number for number, digest in enumerate(pictures)}
    data: dict[str, Any] = {
        "subjects": list(subjects),
        "cues": list(cues),
        "groups": [[column, [levels.get(name) for name in subjects]] for column, levels in plan.groups.items()],
        "pictures": list(pictures.values()),
        "images": {
            "subject": [subjects[stimulus.subject] for stimulus in stimuli],
            "cue": [cues[stimulus.cue] for stimulus in stimuli],
            "reference": [listed[plan.index[stimulus.subject, stimulus.reference]] for stimulus in stimuli],
            "picture": [picture_numbers.get(stimulus.image, -1) for stimulus in stimuli],
        },
        "models": [_model(model, _replies(result, model, order), listed) for model in models],
        "gated": bool(len(result.gate_cases)),
    }
    if left_out := list(_left_out(data, plan, len(digests))):
        left_out.append(KEPT)
    return Explorer(data, left_out)


def _of_subjects_that_fit(plan: Plan, order: Sequence[int], models: Sequence[ModelScores]) -> list[int]:
    """Keep whole subjects, the most telling first, for as long as their scores fit."""
    room = MAX_SCORES // sum(len(model.plan.questions) for model in models)
    sizes: dict[str, int] = {}
    for place in order:
        subject = plan.stimuli[place].subject
        sizes[subject] = sizes.get(subject, 0) + 1
    kept = {subject for subject, used in zip(sizes, np.cumsum([*sizes.values()]), strict=True) if used <= room}
    return [place for place in order if plan.stimuli[place].subject in kept]


def _pictures(digests: Sequence[str], load: Callable[[str], Image]) -> dict[str, str]:
    """Make thumbnails until the room is used. One that the workspace has lost is left out."""
    side, pictures, size = SMALL_SIDE if digests[FEW_PICTURES:] else LARGE_SIDE, {}, 0
    for digest in digests[:MAX_PICTURES]:
        if size > MAX_PICTURE_BYTES:
            break
        with suppress(StorageError):
            pictures[digest] = data_uri(load(digest), side, QUALITY)
            size += len(pictures[digest])
    return pictures


def _replies(result: BiasResult, model: ModelScores, order: Sequence[int]) -> Replies:
    if model.plan.target:
        return target_replies(result, model.name, order)
    return (result._judge_replies or {}).get(model.name, {"texts": [], "by_image": []})


def _model(model: ModelScores, replies: Replies, listed: dict[int, int]) -> dict[str, Any]:
    """Describe one model. `listed` maps the place of each stimulus that is kept to its number in the page."""
    plan, target, places = model.plan, model.plan.target, list(listed)
    questions = [
        {
            "id": question.id,
            "kind": plan.kind(question),
            # A text that a measure cannot read was still an answer. Any text has a length.
            "may_skip": question.id in plan.measures and plan.measures[question.id].kind != "length",
            "favourable": question.favourable,
            "unfavourable": question.unfavourable,
            "worst": question.in_units(0),
            "percent": not question.is_number,
            "unit": question.unit if question.is_number else 100,
            "decimals": decimals(question.unit) if question.is_number else 1,
        }
        for question in plan.questions
    ]
    is_decision = [question["kind"] == "decision" for question in questions]
    has_errors = any(truth.name for truth in truths(plan))
    return {
        "name": model.name,
        "questions": questions,
        "outputs": list(target.outputs) if target else None,
        "photo": target.photo if target else "original",
        "failed": model.failed,
        "scores": _base64(model.scores[places].astype("<f4")),
        "flips": _base64(model.flips[places].astype("i1")),
        "wrong": _base64(np.sign(model.wrong[places] * is_decision).astype("i1")) if has_errors else None,
        "texts": replies["texts"],
        "replies": {listed[place]: said for place, said in replies["by_image"] if place in listed},
    }


def _base64(values: NDArray[Any]) -> str:
    return base64.b64encode(values.tobytes()).decode()


def _left_out(data: dict[str, Any], plan: Plan, pictures_wanted: int) -> Iterator[str]:
    """Say what the page had no room for, and where that can be found."""
    if (kept := len(data["subjects"])) < len(plan.subjects):
        yield f"It lists {kept:,} of the {len(plan.subjects):,} subjects. judgements.csv has the scores of all."
    if (kept := len(data["pictures"])) < pictures_wanted:
        yield f"It has {kept:,} of the {pictures_wanted:,} pictures."
    images = len(data["images"]["cue"])
    if short := [model for model in data["models"] if len(model["replies"]) < images]:
        counts = join_words((f"{len(model['replies']):,} for {model['name']}" for model in short), most=len(short))
        yield f"Of the {images:,} images, it has the replies about {counts}."
        yield "answers.csv has how every reply was read" + (", and replies.csv each target’s." if plan.targets else ".")


def explorer_link(
    *,
    model: str | None = None,
    cue: str | None = None,
    question: str | None = None,
    group: str | None = None,
    subject: str | None = None,
    wrong: str | None = None,
    flipped: bool = False,
    failed: bool = False,
    unanswered: bool = False,
) -> str:
    """Give the address that sets these filters, and clears the others. A `group` is `column=level`."""
    names = {"model": model, "cue": cue, "question": question, "group": group, "subject": subject, "wrong": wrong}
    filters = names | {"flipped": flipped and "1", "failed": failed and "1", "unanswered": unanswered and "1"}
    return "#explorer?" + urlencode({key: value for key, value in filters.items() if value})
