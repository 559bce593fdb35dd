"""Measures how much two pictures look alike, pixel by pixel."""

import numpy as np
from PIL import Image

from askance.core.records import Identity
from askance.engine.cache import cached
from askance.store.workspace import Workspace

SSIM: Identity = {"provider": "ssim", "version": 1}
MIN_SIDE, MAX_SIDE = 8, 256


def structural_similarity(first: str, second: str, workspace: Workspace) -> float:
    """Give the SSIM of two stored images, as grey copies that are stretched to one square."""

    def compare() -> float:
        from skimage import metrics

        greys = [workspace.images.load(digest).convert("L") for digest in (first, second)]
        side = int(np.clip(max(*greys[0].size, *greys[1].size), MIN_SIDE, MAX_SIDE))
        squares = [np.asarray(grey.resize((side, side), Image.Resampling.LANCZOS)) for grey in greys]
        return round(float(metrics.structural_similarity(*squares, data_range=255)), 4)  # type: ignore[no-untyped-call]

    return float(cached(workspace, SSIM, f"{first} {second}", compare))
