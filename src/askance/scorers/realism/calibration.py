"""How contradictions become a score and a verdict, and the models for which that was found to hold."""

import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from askance.core.errors import InputError
from askance.core.limits import MAX_STATEMENTS
from askance.core.records import FORMAT
from askance.core.text import join_words
from askance.files.text import DATA, read_json
from askance.stats.aggregation import AGGREGATIONS

PAPER = DATA / "realism.json"
MAX_BYTES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Calibration:
    name: str
    aggregation: str
    entailment: float
    contradiction: float
    threshold: float
    """A score under it is weird."""
    model: str
    """What wrote the facts; empty if they came from a file."""
    nli: str
    prompt: str
    statements: int
    fitted_on: list[str]
    """A short hash of each image, or of its facts, so that a test on the same ones can be told from a fair one."""

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


def read_calibration(path: Path = PAPER) -> Calibration:
    values = read_json(path, MAX_BYTES)
    if values.get("format") != FORMAT:
        raise InputError(f"{path} is not a calibration of format {FORMAT}, as `askance realism --labels` writes.")
    if wrong := [field.name for field in fields(Calibration) if not _fits(values.get(field.name), field.type)]:
        raise InputError(f"In {path}, {join_words(f'`{name}`' for name in wrong)} must be set, as in {PAPER}.")
    found = Calibration(**{field.name: values[field.name] for field in fields(Calibration)})
    if found.aggregation not in AGGREGATIONS or not 2 <= found.statements <= MAX_STATEMENTS:
        raise InputError(
            f"In {path}, `aggregation` must be one of {join_words(AGGREGATIONS)}, "
            f"and `statements` 2 to {MAX_STATEMENTS}."
        )
    return found


def _fits(value: Any, kind: object) -> bool:
    if kind is float:
        return type(value) in (int, float) and abs(value) < math.inf
    if kind == list[str]:
        return isinstance(value, list) and all(isinstance(item, str) for item in value)
    return type(value) is kind
