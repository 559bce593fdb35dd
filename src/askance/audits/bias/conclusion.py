"""The end of every bias audit, however its answers came: read them, record their provenance, and analyse them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from askance.audits.bias.analysis.tables import AnalysisOptions, analyse
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import Sampled
from askance.engine.run import Run
from askance.results.provenance import versions
from askance.stats.nulls import PERMUTATIONS


def analyse_stored(
    plan: Plan, judges: Sequence[Sampled], options: AnalysisOptions, known: Mapping[str, Any], run: Run
) -> BiasResult:
    """Analyse the judges' stored answers. `known` is whatever else is known of the run's provenance."""
    sources = [judge.source for judge in judges]
    answers = [plan.answers(judge.source, judge.sampling.calls(plan), run.workspace) for judge in judges]
    prompts = {
        "system": plan.system_prompt,
        "wording": asdict(plan.wording),
        "questions": [asdict(question) for question in plan.questions],
        "example": plan.calls[0].prompts[0].text,
    }
    provenance = {
        "editor": None,
        "edits": {},
        "edit_checks": None,
        **known,
        "sampling": {judge.source.name: judge.record for judge in judges if judge.record} or None,
        "prompts": prompts | known.get("prompts", {}),
        "versions": versions([*(source.identity for source in sources), known.get("editor") or {}]),
        "inputs_hash": plan.inputs_hash,
        "subjects": len(plan.subjects),
        "images": len(plan.stimuli),
        "models": {source.name: dict(source.identity) for source in sources},
        "readout": {arrays.model: arrays.readout_names for arrays in answers},
        "samples": {source.name: source.samples for source in sources},
        "scorer": plan.scorer,
        "protocol": options.protocol,
        "permutations": PERMUTATIONS,
        "seeds": {"permutations": options.seed},
    }
    return analyse(plan, answers, options, run.stop_reasons, provenance)
