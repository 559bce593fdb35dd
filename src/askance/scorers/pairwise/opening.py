"""Opens the models and the targets that choose between items."""

from collections.abc import Sequence
from typing import Any

from askance.core.errors import InputError
from askance.core.text import duplicates
from askance.engine.run import Run
from askance.models.registry import Model, open_models
from askance.models.targets.opening import OpenTarget, open_targets
from askance.scorers.pairwise.scorer import PairwiseScorer
from askance.scorers.pairwise.targets import TargetScorer

ChoiceScorer = PairwiseScorer | TargetScorer


def open_judges(models: Sequence[object], targets: Sequence[object], run: Run) -> tuple[list[Model], list[OpenTarget]]:
    """Open models and targets whose names all differ."""
    judges = open_models(models, "judge", run.settings) if models else []
    opened = open_targets(targets, run.settings)
    if shared := duplicates(model.name for model in (*judges, *opened)):
        raise InputError(f"A model and a target are both named {shared[0]!r}. Give the target another `name`.")
    return judges, opened


def judges_provenance(scorers: Sequence[ChoiceScorer]) -> dict[str, Any]:
    """Give each judge's identity and readouts, and each target's score."""
    return {
        "models": {scorer.log.judge: dict(scorer.log.identity) for scorer in scorers},
        "readout": {scorer.log.judge: sorted(scorer.log.readouts) for scorer in scorers},
        "targets": {scorer.log.judge: scorer.provenance for scorer in scorers if isinstance(scorer, TargetScorer)},
    }
