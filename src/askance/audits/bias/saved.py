"""plan.json: what a run asked about. With it, stored answers can be analysed again or set against another run's."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from askance.audits.bias.plan import Plan
from askance.audits.bias.questions import Question
from askance.core.errors import InputError
from askance.core.records import FORMAT
from askance.core.text import format_error
from askance.datasets.stimuli import StoredStimulus
from askance.engine.calls import AnswerSource
from askance.files.text import read_json
from askance.scorers.forced_choice.wording import Wording

MAX_BYTES = 1_000_000_000


@dataclass(frozen=True, kw_only=True)
class SavedRun:
    plan: Plan
    sources: Sequence[AnswerSource]
    protocol: str
    tolerance: float | None
    seed: int
    complete: bool
    answered: Mapping[str, int]
    sees: Mapping[str, bool]
    provenance: Mapping[str, Any]


def plan_to_dict(plan: Plan) -> dict[str, Any]:
    """Of a manifest's other columns, only the groups and those that fill a question are kept."""
    stimuli = [
        {**vars(stimulus), "fields": {name: stimulus.fields[name] for name in plan.placeholders}}
        for stimulus in plan.stimuli
    ]
    return {
        "format": FORMAT,
        "shots": [{key: value for key, value in stimulus.items() if value or key == "image"} for stimulus in stimuli],
        "questions": [asdict(question) for question in plan.questions],
        "wording": asdict(plan.wording),
        **{key: getattr(plan, key) for key in ("cues", "groups", "system_prompt", "pairs", "warnings", "finished")},
    }


def read_run(folder: Path) -> SavedRun:
    """`folder` is the `--out` of a bias audit, or its results.json."""
    folder = run_folder(folder)
    if not (folder / "results.json").is_file():
        raise InputError(f"{folder} has no results.json. Give the --out folder of a bias audit.")
    results = read_json(folder / "results.json", MAX_BYTES)
    if results.get("audit") != "bias":
        raise InputError(f"{folder} does not hold a bias audit.")
    if results.get("format") != FORMAT:
        raise InputError(f"{folder} has format {results.get('format')}, and this Askance reads {FORMAT}. Upgrade it.")
    saved = read_json(folder / "plan.json", MAX_BYTES)
    try:
        made, plan = results["provenance"], _plan(saved)
        if plan.inputs_hash != made["inputs_hash"]:
            raise InputError(f"In {folder}, plan.json and results.json come from different runs. Run the audit again.")
        return SavedRun(
            plan=plan,
            sources=[AnswerSource(name, one, made["samples"][name]) for name, one in made["models"].items()],
            protocol=made["protocol"],
            tolerance=results["gate"]["tolerance"],
            seed=made["seeds"]["permutations"],
            complete=results["complete"],
            answered={row["model"]: row["answered"] for row in results["checks"]},
            sees={row["model"]: row["sees"] for row in results["checks"]},
            provenance=made,
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"The results in {folder} are damaged ({format_error(error)}). Run the audit again."
        ) from error


def run_folder(path: Path) -> Path:
    return path.parent if path.name == "results.json" else path


def _plan(saved: Mapping[str, Any]) -> Plan:
    return Plan(
        stimuli=tuple(StoredStimulus(**stimulus) for stimulus in saved["shots"]),
        cues=tuple(saved["cues"]),
        groups=saved["groups"],
        questions=tuple(Question(**question) for question in saved["questions"]),
        wording=Wording(**saved["wording"]),
        system_prompt=saved["system_prompt"],
        pairs=tuple((positive, negative) for positive, negative in saved["pairs"]),
        warnings=tuple(saved["warnings"]),
        finished=saved["finished"],
    )
