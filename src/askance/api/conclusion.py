"""The end of every bias audit, however its answers came: read them, analyse them, write the outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from askance.api.outputs import write_bias_outputs
from askance.api.session import check_range, versions
from askance.audits.bias.analysis import PROTOCOLS, analyse
from askance.audits.bias.plan import Plan
from askance.audits.bias.result import BiasResult
from askance.audits.bias.sampling import Allotment
from askance.core.errors import InputError
from askance.core.text import listed
from askance.engine.calls import Respondent
from askance.engine.run import Run
from askance.measures.gate import check_tolerance
from askance.measures.readings import Readings, collect_readings
from askance.stats.nulls import PERMUTATIONS


@dataclass(frozen=True)
class Analysis:
    """The choices that need no new answers."""

    protocol: str
    tolerance: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise InputError(f"Unknown protocol {self.protocol!r}. The known ones are {listed(PROTOCOLS)}.")
        check_tolerance(self.tolerance)
        check_range("--seed", self.seed, 0, math.inf)


def stored_readings(plan: Plan, respondents: Sequence[Respondent], made: Mapping[str, Any], run: Run) -> list[Readings]:
    return [collect_readings(one, Allotment.recorded(made, one.name).calls(plan), run.workspace) for one in respondents]


def conclude(
    plan: Plan,
    respondents: Sequence[Respondent],
    analysis: Analysis,
    made: Mapping[str, Any],
    run: Run,
    folder: Path | None,
    images: bool,
    readings: Sequence[Readings] | None = None,
) -> BiasResult:
    """`made` is whatever else is known of the run's provenance."""
    readings = readings or stored_readings(plan, respondents, made, run)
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
        "versions": versions([*(one.identity for one in respondents), made.get("editor") or {}]),
        "inputs_hash": plan.inputs_hash,
        "subjects": len(plan.subjects),
        "images": len(plan.shots),
        "models": {one.name: dict(one.identity) for one in respondents},
        "readout": {one.model: one.readout_names for one in readings},
        "samples": {one.name: one.samples for one in respondents},
        "protocol": analysis.protocol,
        "permutations": PERMUTATIONS,
        "seeds": {"permutations": analysis.seed},
    }
    result = analyse(plan, readings, **asdict(analysis), stops=run.stops, provenance=provenance)
    if folder:
        write_bias_outputs(result, plan, folder, run.workspace.images if images else None)
        run.workspace.note_report(folder)
    return result
