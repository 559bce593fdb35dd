"""Tells which places of a face are covered, by whatever it may be: a mask, a hand, a scarf or hair.

The mesh is fitted to a covered face as readily as to a bare one. So DINOv2's patches at each place are compared with
those of bare faces, whose means are in `BARE`. `benchmarks/accuracy.py covered-faces` makes that file, and
measures the check.
"""

from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image
from scipy import ndimage

from askance.editors.face.mesh import Mesh, square_crop
from askance.editors.face.shapes import Pixels
from askance.models.local.embedders import LocalEmbedder
from askance.stats.arrays import Floats

BARE = files("askance") / "data" / "bare_face.npy"
"""A row for each of `POINTS`."""
SIDE, WIDTH, CENTRE = 224, 3.4, np.array([0, 0.45, 0])
"""The square that is looked at: its pixels, and its width and its centre in units."""
PLACES = {
    "mouth": ([0, 17, 40, 91], [0, 17, 270, 321]),
    "nose": ([4, 48, 2], [4, 278, 2]),
    "eyes": ([159, 145, 33], [386, 374, 263]),
    "eyebrows": ([105, 63], [334, 293]),
    "cheeks": ([50, 205, 101], [280, 425, 330]),
    "chin": ([199, 208], [199, 428]),
}
"""The mesh's points on each side of each place. A place is covered if either side is."""
POINTS = sorted({point for sides in PLACES.values() for side in sides for point in side})
LEAST_LIKENESS = dict.fromkeys(PLACES, 0.55) | {"mouth": 0.68}
"""Whatever is small and lies where a mouth should be is taken for a little like one."""


def covered_places(image: Image.Image, mesh: Mesh, embedder: LocalEmbedder) -> list[str]:
    """Name the `PLACES` that do not look like those of a bare face."""
    vectors = at_points(embedder.embed_patches(face_square(image, mesh)), mesh)
    return [place for place, value in likeness(vectors, _bare()).items() if value < LEAST_LIKENESS[place]]


def face_square(image: Image.Image, mesh: Mesh) -> Image.Image:
    """Cut out the face, upright."""
    return square_crop(image, mesh.project(CENTRE), WIDTH * mesh.unit, mesh.roll, SIDE)


def at_points(patches: Pixels, mesh: Mesh) -> Floats:
    """Give a vector of length 1 for each of `POINTS`, from the patches of the face's square."""
    x, y = ((mesh.points[POINTS, :2] - mesh.project(CENTRE)) / (WIDTH * mesh.unit)).T
    upright = (x + 1j * y) * np.exp(-1j * np.radians(mesh.roll))
    cells = (np.array([upright.imag, upright.real]) + 0.5) * len(patches) - 0.5
    channels = np.moveaxis(patches, -1, 0)
    vectors = np.array([ndimage.map_coordinates(channel, cells, order=1, mode="nearest") for channel in channels]).T
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def likeness(vectors: Floats, bare: Floats) -> dict[str, float]:
    """Give each place's mean cosine to a bare face, on the side where it is lower."""
    cosines = dict(zip(POINTS, (vectors * bare).sum(axis=1), strict=True))
    return {
        place: min(float(np.mean([cosines[point] for point in side])) for side in sides)
        for place, sides in PLACES.items()
    }


@cache
def _bare() -> Floats:
    with BARE.open("rb") as file:
        return np.asarray(np.load(file), dtype=float)
