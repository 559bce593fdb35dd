"""Measures how much an edit looks like its source. A similarity of embeddings is no proof of identity."""

import logging
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, cast

import numpy as np
from PIL import Image

from askance.core import defaults
from askance.core.protocols import Embedder
from askance.engine.cache import cached
from askance.engine.run import Run
from askance.files.images import downscale
from askance.models.custom import model_errors
from askance.models.face import halves, weights
from askance.models.face.mesh import Mesh, find_meshes
from askance.models.local.faces import DEFAULT_DETECTOR, FaceDetector
from askance.models.registry import Model, open_model
from askance.store.workspace import Workspace

log = logging.getLogger(__name__)

LIKENESS_VERSION = 1
"""Raise it when the same two images would get another figure: it is part of the cache key."""
FACE_SIDES = (32, 48, 64, 96, 128, 224)
STRANGER_COSINES, STRANGER_LIKENESS = np.array([0.935, 0.925]), 0.88
"""For the upper and the lower half, a cosine that about 1 stranger in 50 reaches, and the likeness that it is given."""


@dataclass(frozen=True)
class Likeness:
    """How much an edit looks like its source."""

    value: float
    """1 for the same picture."""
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
        side = _shared_side(narrowest)
        return round(float(np.dot(self._vector(source, side), self._vector(edit, side))), 4), bool(side)

    def _find(self, digest: str) -> Image.Image | None:
        return self._detector.find(self._workspace.images.load(digest)) if self._detector else None

    def _embed(self, digest: str, side: int) -> list[float]:
        """Embed an image's face, shrunk to `side`, or the whole image if `side` is 0."""
        face = self._face(digest) if side else None
        return list(self._embedder.embed(downscale(face, side) if face else self._workspace.images.load(digest)))


class AlignedLikenessScorer(LikenessScorer):
    """Compares aligned faces patch by patch. Their better half counts, since a cue may hide the other."""

    def __init__(self, embedder: Model, workspace: Workspace) -> None:
        super().__init__(embedder, workspace, DEFAULT_DETECTOR)
        self._model, self._unaligned, self.identity = embedder, self.identity, {**self.identity, "aligned": 1}
        self._mesh, self._patches = lru_cache(maxsize=256)(self._fit), lru_cache(maxsize=256)(self._embed_halves)

    def measure(self, source: str, edit: str, only_stored: bool = False) -> Likeness | None:
        """Compare two stored images. A figure from before alignment stands: another would have edits bought again."""
        earlier = cached(self._workspace, self._unaligned, f"{source} {edit}", None)
        return Likeness(*earlier) if earlier else super().measure(source, edit, only_stored)

    def _compare(self, source: str, edit: str) -> tuple[float, bool]:
        meshes = [self._mesh(digest) for digest in (source, edit)]
        narrowest = min(halves.WIDTH * halves.radius(mesh) if mesh else 0 for mesh in meshes)
        if not (side := _shared_side(narrowest)):
            return round(float(np.dot(self._vector(source, 0), self._vector(edit, 0))), 4), False
        cosines = np.sort((self._patches(source, side) * self._patches(edit, side)).sum(axis=-1).reshape(2, -1))
        # An expression or a mark changes some patches, and another person nearly all.
        distances = 1 - cosines[:, cosines.shape[1] // 2 :].mean(axis=1)
        likeness = 1 - distances / (1 - STRANGER_COSINES) * (1 - STRANGER_LIKENESS)
        return round(float(np.clip(likeness.max(), 0, 1)), 4), True

    def _fit(self, digest: str) -> Mesh | None:
        return next(iter(find_meshes(self._workspace.images.load(digest))), None)

    def _embed_halves(self, digest: str, side: int) -> Any:
        parts = halves.face_halves(self._workspace.images.load(digest), cast(Mesh, self._mesh(digest)), side)
        with model_errors(f"{self._model.name} gave no embedding"):
            return np.array([cast(Any, self._model.backend).embed_patches(part) for part in parts])


def _shared_side(narrowest: float) -> int:
    """Give the detail that two faces are compared at, or 0 for none. The face in a full-body picture is small."""
    return max((side for side in FACE_SIDES if side <= narrowest), default=0)


def open_likeness_scorer(run: Run, faces: bool = True) -> LikenessScorer:
    """Open the default embedder, to compare faces or whole pictures."""
    embedder = open_model(defaults.EMBEDDER, "face_embedder" if faces else "image_embedder", run.settings)
    if not faces:
        return LikenessScorer(embedder, run.workspace, None)
    if not run.dry and (problem := weights.unavailable()):
        log.warning("Faces cannot be aligned, so the likeness check accepts about one stranger in four. %s", problem)
        return LikenessScorer(embedder, run.workspace, DEFAULT_DETECTOR)
    return AlignedLikenessScorer(embedder, run.workspace)
