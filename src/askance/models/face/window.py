"""A part of a photograph, stretched to the square that a model takes."""

import numpy as np
from PIL import Image
from scipy import ndimage

from askance.models.face.filters import Pixels, blur, resize
from askance.models.face.mesh import Mesh
from askance.models.face.shapes import fill
from askance.stats.arrays import Floats

INNER_FACE = [9, 346, 411, 164, 187, 117]
"""The outline of the nose and the cheeks, which hair seldom covers."""


class Window:
    """What lies within `reach` units of the mouth, on a grid of `side` pixels."""

    def __init__(self, image: Image.Image, mesh: Mesh, reach: float, side: int) -> None:
        centre, pixels = mesh.project(np.array([0, 0.9, 0])), reach * mesh.unit
        left, top, right, bottom = np.clip([*(centre - pixels), *(centre + pixels)], 0, image.size * 2).astype(int)
        self._box, self._whole = np.s_[top:bottom, left:right], (image.height, image.width)
        self._corner, self._scale = np.array([left, top]), side / np.array([right - left, bottom - top])
        self.mesh, self.shape, self.unit = mesh, (side, side), mesh.unit * float(self._scale.mean())
        self.square = image.resize(self.shape, Image.Resampling.BILINEAR, (left, top, right, bottom))

    def place(self, points: Floats) -> Floats:
        """Move points of the photograph onto the grid."""
        return np.asarray((points[..., :2] - self._corner) * self._scale)

    def within(self, outline: Floats) -> Pixels:
        """Mark the cells within an outline in the photograph."""
        return fill([self.place(outline)], self.shape) > 0.5

    def shrink(self, mask: Pixels) -> Pixels:
        """Mark the cells that a mask of the photograph covers."""
        return resize(mask[self._box], self.shape) > 0.5

    def restore(self, cells: Pixels) -> Pixels:
        """Make a mask of the photograph from marked cells."""
        whole = np.zeros(self._whole, dtype=np.float32)
        whole[self._box] = resize(blur(cells, 0.8), whole[self._box].shape)
        return whole

    def core(self, cells: Pixels, margin: float) -> Pixels:
        """Keep the cells that are more than this many units from any unmarked one."""
        return np.asarray(ndimage.distance_transform_edt(cells) > max(margin * self.unit, 1))

    def without_specks(self, cells: Pixels, least_area: float) -> Pixels:
        """Drop islands and fill holes of less than this many square units."""
        for _ in range(2):
            labels, _ = ndimage.label(cells)
            cells = ~(cells & (np.bincount(labels.ravel()) >= least_area * self.unit**2)[labels])
        return cells
