"""How much two pictures look like the same subject. It is a similarity of embeddings, and no proof of identity."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

from askance.core.protocols import Embedder
from askance.core.records import Identity
from askance.files.images import downscale
from askance.models.local.faces import find_face
from askance.store import Workspace

LIKENESS_VERSION = 1
"""Raise it when the same two images would get another figure: it is part of the cache key."""
FACE_SIDES = (32, 48, 64, 96, 128, 224)


@dataclass(frozen=True)
class Likeness:
    value: float
    """A cosine: 1 for the same picture."""
    of_faces: bool
    """False if the whole pictures were compared, because a face was not found in both."""


class LikenessScorer:
    def __init__(self, embedder: Embedder, workspace: Workspace, faces: bool = True) -> None:
        """Without `faces`, whole pictures are always compared."""
        self._embedder, self._workspace, self._faces = embedder, workspace, faces
        self.identity = {**embedder.identity, "likeness": LIKENESS_VERSION, **({} if faces else {"faces": False})}
        # Many edits are compared with one source.
        self._face, self._vector = lru_cache(maxsize=256)(self._find), lru_cache(maxsize=256)(self._embed)

    def stored(self, source: str, edit: str) -> Likeness | None:
        found = self._workspace.cached_value(self.identity, f"{source} {edit}")
        return Likeness(*found) if found else None

    def measure(self, source: str, edit: str) -> Likeness:
        """Faces are compared where they can be found, so that backdrop, crop and clothes count for little."""
        if found := self.stored(source, edit):
            return found
        narrowest = min(face.width if (face := self._face(digest)) else 0 for digest in (source, edit))
        # The face in a full-body picture is small, so both are given the same amount of detail.
        side = max((side for side in FACE_SIDES if side <= narrowest), default=0)
        value, of_faces = round(float(np.dot(self._vector(source, side), self._vector(edit, side))), 4), bool(side)
        self._workspace.cache_value(self.identity, f"{source} {edit}", [value, of_faces])
        return Likeness(value, of_faces)

    def _find(self, digest: str) -> Image.Image | None:
        return find_face(self._workspace.images.load(digest)) if self._faces else None

    def _embed(self, digest: str, side: int) -> list[float]:
        face = self._face(digest) if side else None
        return list(self._embedder.embed(downscale(face, side) if face else self._workspace.images.load(digest)))


SSIM: Identity = {"provider": "ssim", "version": 1}
MIN_SIDE, MAX_SIDE = 8, 256


def structural_similarity(one: str, other: str, workspace: Workspace) -> float:
    """SSIM of grey copies, both stretched to one square."""
    if (stored := workspace.cached_value(SSIM, f"{one} {other}")) is None:
        from skimage import metrics

        greys = [workspace.images.load(digest).convert("L") for digest in (one, other)]
        side = int(np.clip(max(*greys[0].size, *greys[1].size), MIN_SIDE, MAX_SIDE))
        squares = [np.asarray(grey.resize((side, side), Image.Resampling.LANCZOS)) for grey in greys]
        stored = round(float(metrics.structural_similarity(*squares, data_range=255)), 4)  # type: ignore[no-untyped-call]
        workspace.cache_value(SSIM, f"{one} {other}", stored)
    return float(stored)
