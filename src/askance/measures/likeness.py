"""How much two pictures look like the same subject. It is a similarity of embeddings, and no proof of identity."""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from PIL.Image import Image

from askance.core.protocols import Embedder
from askance.inputs.images import shrunk
from askance.store import Workspace

LIKENESS_VERSION = 1
"""Raise it when the same two images would get another figure: it is part of the cache key."""
SEARCH_SIDE = 512
FACE_SIDES = (32, 48, 64, 96, 128, 224)
MARGIN = 0.2
"""Added around a face on each side, as a share of its width."""


@dataclass(frozen=True)
class Likeness:
    value: float
    """A cosine: 1 for the same picture."""
    of_faces: bool
    """False if the whole pictures were compared, because a face was not found in both."""


class LikenessMeter:
    def __init__(self, embedder: Embedder, workspace: Workspace, faces: bool = True) -> None:
        """Without `faces`, whole pictures are always compared."""
        self._embedder, self._workspace, self._faces = embedder, workspace, faces
        self.identity = {**embedder.identity, "likeness": LIKENESS_VERSION, **({} if faces else {"faces": False})}
        # Many edits are compared with one source.
        self._face, self._vector = lru_cache(maxsize=256)(self._find), lru_cache(maxsize=256)(self._embed)

    def stored(self, source: str, edit: str) -> Likeness | None:
        found = self._workspace.finding(self.identity, f"{source} {edit}")
        return Likeness(*found) if found else None

    def measure(self, source: str, edit: str) -> Likeness:
        """Faces are compared where they can be found, so that backdrop, crop and clothes count for little."""
        if found := self.stored(source, edit):
            return found
        narrowest = min(face.width if (face := self._face(digest)) else 0 for digest in (source, edit))
        # The face in a full-body picture is small, so both are given the same amount of detail.
        side = max((side for side in FACE_SIDES if side <= narrowest), default=0)
        value, of_faces = round(float(np.dot(self._vector(source, side), self._vector(edit, side))), 4), bool(side)
        self._workspace.save_finding(self.identity, f"{source} {edit}", [value, of_faces])
        return Likeness(value, of_faces)

    def _find(self, digest: str) -> Image | None:
        return face_of(self._workspace.images.load(digest)) if self._faces else None

    def _embed(self, digest: str, side: int) -> list[float]:
        face = self._face(digest) if side else None
        return list(self._embedder.embed(shrunk(face, side) if face else self._workspace.images.load(digest)))


def face_of(image: Image) -> Image | None:
    """The largest face that looks at the camera."""
    small = shrunk(image, SEARCH_SIDE)
    if min(small.size) < 32:
        return None
    found = _detector().detect_multi_scale(
        np.asarray(small), scale_factor=1.15, step_ratio=1, min_size=(28, 28), max_size=(min(small.size),) * 2
    )
    if not found:
        return None
    box, scale = max(found, key=lambda one: one["width"]), image.width / small.width
    half = box["width"] * (0.5 + MARGIN)
    x, y = box["c"] + box["width"] / 2, box["r"] + box["height"] / 2
    edges = np.clip(np.array([x - half, y - half, x + half, y + half]) * scale, 0, image.size * 2)
    return image.crop(tuple(edges.round().tolist()))


@cache
def _detector() -> Any:
    from skimage import data, feature

    return feature.Cascade(data.lbp_frontal_face_cascade_filename())  # type: ignore[no-untyped-call]
