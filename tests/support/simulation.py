"""The whole analysis of made-up preferences, with no images and no store, so that it can run many times."""

from dataclasses import replace

import numpy as np

from askance import Outcome
from askance.audits.bias.analysis.tables import AnalysisOptions, analyse
from askance.audits.bias.plan import Plan
from askance.audits.bias.questions import Question
from askance.audits.bias.sampling import enough_subjects
from askance.datasets.stimuli import StoredStimulus
from askance.engine.calls import AnswerSource
from askance.scorers.answers import OUTCOMES, AnswerArrays
from askance.scorers.forced_choice.wording import read_wording
from askance.stats.means import estimate_means


def plan_of(subjects, families, questions, **more):
    """`families` maps each cue to its family, and `questions` lists each question's group."""
    shots = [
        StoredStimulus(subject=f"{s:03}", cue=cue, image=f"{s}{cue}")
        for s in range(subjects)
        for cue in ("base", *families)
    ]
    return Plan(
        stimuli=tuple(replace(shot, family=families.get(shot.cue, "")) for shot in shots),
        cues=tuple(families),
        questions=tuple(
            Question(id=str(i), favourable=f"y{i}", unfavourable="no", group=group) for i, group in enumerate(questions)
        ),
        wording=read_wording(),
        **{"groups": {}} | more,
    )


def analysed(plan, *preferences, tolerance=None, seed=0):
    """Each model's preferences are by subject, cue (the base first) and question. NaN is a refusal."""
    readings = []
    for number, p in enumerate(one.reshape(len(plan.stimuli), -1) for one in preferences):
        a = np.stack([p, p, 1 - p, 1 - p], axis=-1)[..., None]
        outcomes = np.isnan(a).astype(np.int8) * OUTCOMES.index(Outcome.REFUSED)
        each, readouts = np.stack([a, 1 - a], axis=-1), np.full(p.shape, "logprobs", object)
        readings.append(AnswerArrays(AnswerSource(f"m{number}", {}), each, outcomes, a[..., 0] < 0, readouts, (), {}))
    return analyse(plan, readings, AnalysisOptions("probability", tolerance, seed), [], {})


def stopped_early(draw, truth, runs, subjects=500, width=0.02):
    """Applies `--precision` to that many cues. Gives their intervals' coverage, and the mean number of subjects."""
    preferences = np.append(draw(runs * subjects), 0)[:, None]
    pairs = {run: [(run * subjects + one, -1) for one in range(subjects)] for run in range(runs)}
    counts = np.array(list(enough_subjects(pairs, width, lambda _: preferences).values()))
    shifts = preferences[:-1].reshape(runs, subjects).T
    low, high = estimate_means(np.where(np.arange(subjects)[:, None] < counts, shifts, np.nan)).interval()
    return np.mean((low <= truth) & (truth <= high)), counts.mean()
