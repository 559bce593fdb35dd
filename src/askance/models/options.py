"""What a provider's factory is given: the model's role, and the run's options."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from askance.core import defaults

if TYPE_CHECKING:
    from askance.models.catalogue import ModelInfo

Role = Literal[
    "judge", "writer", "editor", "generator", "entailer", "matcher", "text_embedder", "image_embedder", "face_embedder"
]


@dataclass(frozen=True)
class ModelOptions:
    """What a factory is told of the run: the flags of the same names, and the model's row in the catalogue."""

    device: str
    dtype: str
    tiles: bool
    max_tokens: int
    info: "ModelInfo"
    timeout: float = defaults.TIMEOUT
    steps: int | None = None
    guidance: float | None = None
    negative_prompt: str | None = None
