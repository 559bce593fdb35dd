"""How contradictions become a score and a verdict, and the models for which that was found to hold."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from askance.core.errors import InputError
from askance.core.limits import MAX_STATEMENTS
from askance.core.records import FORMAT
from askance.files.schemas import EXACT, validate
from askance.files.text import DATA, read_json
from askance.stats.aggregation import AGGREGATIONS
from askance.stats.arrays import Floats

PAPER = DATA / "realism.json"
MAX_BYTES = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The weights, the aggregation and the threshold of the realism score, and what they were fitted for."""

    __pydantic_config__ = EXACT | {"extra": "ignore"}
    name: str
    aggregation: Literal["clust", "min", "absmax"]
    entailment: float
    contradiction: float
    threshold: float
    """A score under it is weird."""
    model: str
    """What wrote the facts; empty if they came from a file."""
    nli: str
    prompt: str
    statements: Annotated[int, Field(ge=2, le=MAX_STATEMENTS)]
    fitted_on: list[str]
    """A short hash of each image, or of its facts, so that a test on the same ones can be told from a fair one."""

    def scores(self, logits: Floats, aggregation: str | None = None) -> Floats:
        """Score each image from its padded logits. Higher is more realistic, and NaN means too few usable facts."""
        return AGGREGATIONS[aggregation or self.aggregation](logits @ [self.entailment, self.contradiction])

    def to_dict(self) -> dict[str, Any]:
        """Give the content of calibration.json."""
        return {"format": FORMAT, **asdict(self)}


def read_calibration(path: Path = PAPER) -> Calibration:
    """Read a calibration.json, or by default the paper's calibration."""
    values = read_json(path, MAX_BYTES)
    if values.get("format") != FORMAT:
        raise InputError(f"{path} is not a calibration of format {FORMAT}, as `askance realism --labels` writes.")
    return validate(Calibration, values, path, PAPER)
