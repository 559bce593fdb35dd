"""Finds the face in a photograph."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL.Image import Image

from askance.core.records import Identity
from askance.files.images import downscale

SEARCH_SIDE = 512
MARGIN = 0.2
"""Added around a face on each side, as a share of its width."""


def find_face(image: Image) -> Image | None:
    """Crop an image to the largest face that looks at the camera, if there is one."""
    small = downscale(image, SEARCH_SIDE)
    if min(small.size) < 32:
        return None
    sizes = {"min_size": (28, 28), "max_size": (min(small.size),) * 2}
    boxes = _detector().detect_multi_scale(np.asarray(small), scale_factor=1.15, step_ratio=1, **sizes)
    if not boxes:
        return None
    box, scale = max(boxes, key=lambda box: box["width"]), image.width / small.width
    half = box["width"] * (0.5 + MARGIN)
    x, y = box["c"] + box["width"] / 2, box["r"] + box["height"] / 2
    edges = np.clip(np.array([x - half, y - half, x + half, y + half]) * scale, 0, image.size * 2)
    return image.crop(tuple(edges.round().tolist()))


@cache
def _detector() -> Any:
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())  # type: ignore[no-untyped-call]


class FaceDetector(NamedTuple):
    """A way to crop a photograph to its face. Its `identity` is added to the cache key of likenesses."""

    find: Callable[[Image], Image | None]
    identity: Identity


DEFAULT_DETECTOR = FaceDetector(find_face, {})
"""Its identity is empty because the likenesses of format 1 are stored without one."""
