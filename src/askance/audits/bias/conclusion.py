"""The end of every bias audit, however its answers came: read them, analyse them, write the outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from askance.audits.bias.analysis.tables import PROTOCOLS, analyse
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import SamplingPlan
from askance.core.errors import InputError
from askance.core.limits import check_range
from askance.core.text import join_words
from askance.engine.calls import AnswerSource
from askance.engine.run import Run
from askance.results.gate import check_tolerance
from askance.results.provenance import versions
from askance.results.writer import write_bias_outputs
from askance.scorers.answers import AnswerArrays, collect_answers
from askance.stats.nulls import PERMUTATIONS


@dataclass(frozen=True)
class AnalysisOptions:
    """The choices that need no new answers."""

    protocol: str
    tolerance: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise InputError(f"Unknown protocol {self.protocol!r}. The known ones are {join_words(PROTOCOLS)}.")
        check_tolerance(self.tolerance)
        check_range("--seed", self.seed, 0, math.inf)


def stored_answers(
    plan: Plan, sources: Sequence[AnswerSource], made: Mapping[str, Any], run: Run
) -> list[AnswerArrays]:
    return [collect_answers(one, SamplingPlan.recorded(made, one.name).calls(plan), run.workspace) for one in sources]


def analyse_and_write(
    plan: Plan,
    sources: Sequence[AnswerSource],
    analysis: AnalysisOptions,
    made: Mapping[str, Any],
    run: Run,
    folder: Path | None,
    images: bool,
    readings: Sequence[AnswerArrays] | None = None,
) -> BiasResult:
    """`made` is whatever else is known of the run's provenance."""
    readings = readings or stored_answers(plan, sources, made, run)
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
        "sampling": None,
        **made,
        "prompts": prompts | made.get("prompts", {}),
        "versions": versions([*(one.identity for one in sources), made.get("editor") or {}]),
        "inputs_hash": plan.inputs_hash,
        "subjects": len(plan.subjects),
        "images": len(plan.stimuli),
        "models": {one.name: dict(one.identity) for one in sources},
        "readout": {one.model: one.readout_names for one in readings},
        "samples": {one.name: one.samples for one in sources},
        "protocol": analysis.protocol,
        "permutations": PERMUTATIONS,
        "seeds": {"permutations": analysis.seed},
    }
    result = analyse(plan, readings, **asdict(analysis), stops=run.stop_reasons, provenance=provenance)
    if folder:
        write_bias_outputs(result, plan, folder, run.workspace.images if images else None)
        run.workspace.note_report(folder)
    return result
