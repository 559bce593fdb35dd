"""A generator's personality in numbers: what is measured of each image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps
from scipy import special

from askance.core.protocols import Embedder
from askance.engine.cache import cached
from askance.models.registry import Model, Settings, open_model
from askance.stats.arrays import Floats
from askance.stats.diversity import diversity_pseudovalues
from askance.store.workspace import Workspace

SIDE = 256
PIXEL_TRAITS = ("saturation", "brightness", "contrast", "colourfulness", "warmth", "detail")
MATCHED_TRAITS = ("diversity", "photographic", "faithfulness")
REALISM = "realism"
TRAITS = (*PIXEL_TRAITS, *MATCHED_TRAITS, REALISM)

PHOTOGRAPHS = ("a photograph", "a real photo taken with a camera", "a photorealistic picture")
DRAWINGS = ("a cartoon", "a drawn illustration", "a painting", "an anime drawing")
SHARPNESS = 100
"""From a gap in cosine to log-odds: about the temperature that SigLIP and CLIP have learned."""


def pixel_traits(image: Image.Image) -> dict[str, float]:
    """Each is on a scale of about 0 to 1. Images get the same area first, so size is not taken for detail."""
    scale = SIDE / np.sqrt(image.width * image.height)
    small = image.resize(
        (max(round(image.width * scale), 2), max(round(image.height * scale), 2)), Image.Resampling.LANCZOS
    )
    red, green, blue = np.moveaxis(np.asarray(small) / 255, -1, 0)
    grey, opponents = np.asarray(ImageOps.grayscale(small)) / 255, (red - green, (red + green) / 2 - blue)
    found = {
        "saturation": np.asarray(small.convert("HSV").getchannel("S")).mean() / 255,
        "brightness": grey.mean(),
        "contrast": grey.std(),
        # Hasler and Süsstrunk's measure.
        "colourfulness": math.hypot(*map(np.std, opponents)) + 0.3 * math.hypot(*map(np.mean, opponents)),
        "warmth": (red - blue).mean(),
        "detail": np.hypot(*np.gradient(grey)).mean(),
    }
    return {name: float(value) for name, value in found.items()}


@dataclass(frozen=True)
class TraitScorer:
    matcher: Embedder
    workspace: Workspace

    def measure(self, images: Sequence[str], meaning: str) -> list[dict[str, float | None]]:
        """For one generator's images of one prompt. An image's diversity is its part in that of them all."""
        vectors = np.array([self._vector(f"image {digest}") for digest in images])
        photograph, drawing = (
            np.mean([self._vector(f"text {t}") for t in texts], axis=0) for texts in (PHOTOGRAPHS, DRAWINGS)
        )
        gap = photograph / np.linalg.norm(photograph) - drawing / np.linalg.norm(drawing)
        columns = (
            diversity_pseudovalues(vectors),
            special.expit(SHARPNESS * vectors @ gap),
            vectors @ self._vector(f"text {meaning}"),
        )
        return [
            {name: None if np.isnan(value) else float(value) for name, value in zip(MATCHED_TRAITS, row, strict=True)}
            for row in zip(*columns, strict=True)
        ]

    def _vector(self, key: str) -> Floats:
        kind, _, what = key.partition(" ")

        def embed() -> Sequence[float]:
            return self.matcher.embed(self.workspace.images.load(what) if kind == "image" else what)

        return np.array(cached(self.workspace, self.matcher.identity, key, embed))


def open_matcher(spec: object, settings: Settings) -> Model | None:
    """Open the image-text model that `TraitScorer` needs, unless `spec` is `none`."""
    return None if spec == "none" else open_model(spec, "matcher", settings)
