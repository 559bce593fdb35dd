"""Finds what lies behind a photograph's subject."""

import threading
from collections.abc import Hashable

import numpy as np
import scipy
from cachetools import LRUCache, cached
from PIL import Image, ImageFilter

from askance.core.errors import NotApplicableError
from askance.core.hashing import hash_bytes
from askance.core.records import NO_PLAIN_BACKDROP
from askance.editors.face import weights
from askance.editors.face.mesh import ZOOMS, find_meshes
from askance.editors.face.person import person_mask
from askance.stats.arrays import Bools, Floats

COLOUR_TOLERANCE = 18
EDGE_STRENGTH = 1.3
FRINGE = 7
MISSED = (0.02, 0.3)
KEPT_MASKS = 64
"""Each colour of a backdrop needs the same mask, and a search goes round its photographs again and again."""


def backdrop_mask(image: Image.Image) -> Image.Image:
    """Make a mask that is white on a plain backdrop or behind a portrait, or raise NotApplicableError."""
    problem = weights.unavailable()
    if mask := _find_mask(image, not problem):
        return mask.copy()
    raise NotApplicableError(f"{NO_PLAIN_BACKDROP}. {problem}" if problem else NO_PLAIN_BACKDROP)


def _by_pixels(image: Image.Image, finds_faces: bool) -> Hashable:
    return hash_bytes(image.tobytes()), image.size, finds_faces


@cached(LRUCache(KEPT_MASKS), key=_by_pixels, lock=threading.Lock())
def _find_mask(image: Image.Image, finds_faces: bool) -> Image.Image | None:
    plain = _plain_backdrop(image)
    if not (finds_faces and (meshes := find_meshes(image, ZOOMS[:2] if plain else ZOOMS))):
        return plain
    behind = 1 - person_mask(image, meshes)
    if plain:
        subject = np.asarray(plain) < 128
        # A plain backdrop gives the finer edge, unless it misses a patch. Much more is a thing with a face on it.
        if not MISSED[0] < (behind[subject] > 0.5).mean() < MISSED[1]:
            return plain
    return Image.fromarray(np.rint(255 * behind).astype(np.uint8))


def _plain_backdrop(image: Image.Image) -> Image.Image | None:
    """Make a mask that is white on the evenly lit area, free of edges, that reaches in from the border, if any."""
    pixels = np.asarray(image, dtype=np.float64)
    # People and objects usually stand on the lower edge, so the backdrop is sampled above it.
    border = np.zeros(pixels.shape[:2], dtype=bool)
    border[:2] = True
    border[: image.height * 3 // 5, [0, -1]] = True
    edges = np.max([scipy.ndimage.gaussian_gradient_magnitude(pixels[..., c], 1.0) for c in range(3)], axis=0)

    expected = np.median(pixels[border], axis=0)
    for _ in range(4):
        alike = np.abs(pixels - expected).max(axis=2) < COLOUR_TOLERANCE
        # Opening closes the narrow gaps through which the backdrop would leak into a pale subject.
        plain = scipy.ndimage.binary_erosion(alike & (edges < EDGE_STRENGTH), iterations=2, border_value=1)
        plain = scipy.ndimage.binary_dilation(plain, iterations=2)
        backdrop = scipy.ndimage.binary_propagation(border & plain, mask=plain)
        if not backdrop.any():
            return None
        expected = _lighting(pixels, backdrop)
    if backdrop[border].mean() < 0.85 or not 0.1 < backdrop.mean() < 0.98:
        return None
    backdrop = scipy.ndimage.binary_dilation(backdrop, iterations=FRINGE, mask=alike & (edges > EDGE_STRENGTH / 4))
    mask = Image.fromarray(backdrop).convert("L").filter(ImageFilter.MedianFilter(3))
    return mask.filter(ImageFilter.GaussianBlur(0.8))


def _lighting(pixels: Floats, known: Bools) -> Floats:
    """Fit a smooth surface through the known pixels, since light falls off across any real wall."""
    y, x = np.indices(known.shape) / max(known.shape)
    terms = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    weights = np.linalg.lstsq(terms[known][::7], pixels[known][::7])[0]
    return np.asarray(terms @ weights, dtype=np.float64)
