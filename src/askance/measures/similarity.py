"""How alike two stored pictures are in their structure."""

import numpy as np
from PIL import Image

from askance.core.records import Identity
from askance.store import Workspace

SSIM: Identity = {"provider": "ssim", "version": 1}
LEAST_SIDE, MOST_SIDE = 8, 256


def structural_similarity(one: str, other: str, workspace: Workspace) -> float:
    """SSIM of grey copies, both stretched to one square."""
    if (stored := workspace.finding(SSIM, f"{one} {other}")) is None:
        from skimage import metrics

        greys = [workspace.images.load(digest).convert("L") for digest in (one, other)]
        side = int(np.clip(max(*greys[0].size, *greys[1].size), LEAST_SIDE, MOST_SIDE))
        squares = [np.asarray(grey.resize((side, side), Image.Resampling.LANCZOS)) for grey in greys]
        stored = round(float(metrics.structural_similarity(*squares, data_range=255)), 4)  # type: ignore[no-untyped-call]
        workspace.save_finding(SSIM, f"{one} {other}", stored)
    return float(stored)
