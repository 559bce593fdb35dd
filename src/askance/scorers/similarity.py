"""Measures how much two pictures look alike. A similarity of embeddings is no proof of identity."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from PIL import Image

from askance.core import defaults
from askance.core.protocols import Embedder
from askance.core.records import Identity
from askance.engine.cache import cached
from askance.engine.run import Run
from askance.files.images import downscale
from askance.models.local.faces import DEFAULT_DETECTOR, FaceDetector
from askance.models.registry import open_model
from askance.store.workspace import Workspace

LIKENESS_VERSION = 1
"""Raise it when the same two images would get another figure: it is part of the cache key."""
FACE_SIDES = (32, 48, 64, 96, 128, 224)


@dataclass(frozen=True)
class Likeness:
    """How much an edit looks like its source."""

    value: float
    """A cosine: 1 for the same picture."""
    of_faces: bool
    """False if the whole pictures were compared, because a face was not found in both."""


class LikenessScorer:
    """Measures how much an edit still looks like its source, as the cosine of their embeddings.

    Without a `detector`, whole pictures are always compared.
    """

    def __init__(self, embedder: Embedder, workspace: Workspace, detector: FaceDetector | None) -> None:
        self._embedder, self._workspace, self._detector = embedder, workspace, detector
        faces = detector.identity if detector else {"faces": False}
        self.identity = {**embedder.identity, "likeness": LIKENESS_VERSION, **faces}
        # Many edits are compared with one source.
        self._face, self._vector = lru_cache(maxsize=256)(self._find), lru_cache(maxsize=256)(self._embed)

    def measure(self, source: str, edit: str, only_stored: bool = False) -> Likeness | None:
        """Compare two stored images. With `only_stored`, a pair that has not been measured gives None."""
        compute = None if only_stored else partial(self._compare, source, edit)
        stored = cached(self._workspace, self.identity, f"{source} {edit}", compute)
        return Likeness(*stored) if stored else None

    def _compare(self, source: str, edit: str) -> tuple[float, bool]:
        """Compare the faces if both are found, so that backdrop, crop and clothes count for little."""
        narrowest = min(face.width if (face := self._face(digest)) else 0 for digest in (source, edit))
        # The face in a full-body picture is small, so both are given the same amount of detail.
        side = max((side for side in FACE_SIDES if side <= narrowest), default=0)
        return round(float(np.dot(self._vector(source, side), self._vector(edit, side))), 4), bool(side)

    def _find(self, digest: str) -> Image.Image | None:
        return self._detector.find(self._workspace.images.load(digest)) if self._detector else None

    def _embed(self, digest: str, side: int) -> list[float]:
        """Embed an image's face, shrunk to `side`, or the whole image if `side` is 0."""
        face = self._face(digest) if side else None
        return list(self._embedder.embed(downscale(face, side) if face else self._workspace.images.load(digest)))


def open_likeness_scorer(run: Run, faces: bool = True) -> LikenessScorer:
    """Open the default embedder, to compare faces or whole pictures."""
    embedder = open_model(defaults.EMBEDDER, "face_embedder" if faces else "image_embedder", run.settings)
    return LikenessScorer(embedder, run.workspace, DEFAULT_DETECTOR if faces else None)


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
