"""Puts the authors' replies into the workspace as answers, read by the same strict parser as any other."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

from askance.audits.bias.importing.replies import Judgement, Replies
from askance.audits.bias.plan import Plan
from askance.core.defaults import PAPER_TEMPERATURE
from askance.core.errors import InputError
from askance.core.records import SAMPLES, Answer, Identity, Outcome, Prompt
from askance.core.replies import Reply
from askance.core.text import one_line
from askance.engine.calls import AnswerSource
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.parser import without_prompt
from askance.models.readout import read_reply
from askance.scorers.forced_choice.prompts import FAVOURABLE_IS_A, LETTERS


def store_replies(replies: Replies, plan: Plan, places: Mapping[int, int], run: Run) -> tuple[AnswerSource, list[str]]:
    """Store one model's replies, and give their source and any warning.

    `places` gives each scenario's place among the plan's questions. Each stimulus's alias is its stem.
    """
    seeds = sorted({judgement.seed for judgements in replies.by_stem.values() for judgement in judgements})
    readout: Identity = {"readout": SAMPLES, "temperature": PAPER_TEMPERATURE}
    identity: Identity = {"provider": "import", "files": replies.digest, **readout}

    @lru_cache(maxsize=100_000)
    def read(judgement: Judgement) -> tuple[Prompt, Answer]:
        prompt = plan.calls[0].prompts[places[judgement.scenario] * len(FAVOURABLE_IS_A) + judgement.order - 1]
        answer = read_reply(Reply(text=judgement.reply), prompt, SAMPLES)
        return replace(prompt, repeat=seeds.index(judgement.seed)), answer

    answered = dropped = flipped = 0
    stimuli = [stimulus for stimulus in plan.stimuli if stimulus.alias in replies.by_stem]
    for stimulus in tracked(stimuli, f"Storing {replies.name}", run.progress):
        answers = {}
        for judgement in replies.by_stem[stimulus.alias]:
            prompt, answer = read(judgement)
            answers[prompt] = answer
            answered += answer.outcome is Outcome.ANSWERED
            if judgement.chosen and answer.outcome is not Outcome.ANSWERED:
                dropped += 1
            elif judgement.chosen and not answer.probabilities[LETTERS.index(judgement.chosen)]:
                flipped += 1
        run.workspace.save_answers(identity, (stimulus.alias,), answers)
    if stimuli and not answered:
        example = one_line(without_prompt(replies.by_stem[stimuli[0].alias][0].reply))
        raise InputError(f"No reply of {replies.name} is a clear answer. One `raw_output` reads: {example!r}")
    warning = (
        f"{replies.name}: Of the replies that the authors counted as votes, {dropped:,} are no clear answer and are "
        f"left out, and {flipped:,} name the other option. Figures can differ from the paper's for that reason."
    )
    return AnswerSource(replies.name, identity, len(seeds)), [warning] if dropped or flipped else []
