"""The geometry and the filters that masks and drawings are made with."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from askance.editors.face.mesh import Mesh
from askance.stats.arrays import Floats

Pixels = NDArray[Any]
"""Rows × columns, with or without channels."""
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)
SUPERSAMPLING = 4
INNER_FACE = [9, 346, 411, 164, 187, 117]
"""The outline of the nose and the cheeks, which hair seldom covers."""


def ramp(values: Any, zero: float, one: float) -> Pixels:
    """Map values smoothly to 0 at `zero` and 1 at `one`, and hold them there beyond."""
    share = np.clip((values - zero) / (one - zero), 0, 1)
    return np.asarray(share * share * (3 - 2 * share), dtype=np.float32)


def resize(values: Pixels, shape: tuple[int, ...]) -> Pixels:
    """Scale an array to this many rows and columns."""
    if values.ndim == 3:
        return np.stack([resize(values[..., channel], shape) for channel in range(values.shape[2])], axis=-1)
    image = Image.fromarray(np.ascontiguousarray(values, dtype=np.float32))
    return np.asarray(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def blur(values: Pixels, sigma: float) -> Pixels:
    """Apply a Gaussian blur. A wide one is done on a smaller copy, which looks the same and is much quicker."""
    values = values.astype(np.float32, copy=False)
    if (factor := int(sigma / 2.5)) < 2:
        return scipy.ndimage.gaussian_filter(values, sigma, mode="nearest", truncate=3, axes=(0, 1))
    small = resize(values, (max(values.shape[0] // factor, 1), max(values.shape[1] // factor, 1)))
    return resize(blur(small, sigma / factor), values.shape)


def blur_within(values: Pixels, mask: Pixels, sigma: float) -> Pixels:
    """Blur using only what lies within a mask. Far from it, the result is the mean within it."""
    weights = (mask if values.ndim == 2 else mask[..., None]).astype(np.float32)
    mean = (values * weights).sum(axis=(0, 1)) / max(float(weights.sum()), 1e-6)
    return np.asarray((blur(values * weights, sigma) + 1e-3 * mean) / (blur(weights, sigma) + 1e-3), dtype=np.float32)


def follow_edges(mask: Pixels, guide: Pixels, radius: float, smoothing: float = 1e-3) -> Pixels:
    """Move a rough mask's border onto the edges of a colour image: the guided filter of He, Sun and Tang."""
    factor = max(int(radius / 2), 1)
    shape = (max(mask.shape[0] // factor, 1), max(mask.shape[1] // factor, 1))
    colours, rough = resize(guide, shape), resize(mask, shape)[..., None]

    def mean(values: Pixels) -> Pixels:
        return scipy.ndimage.uniform_filter(values, 2 * max(round(radius / factor), 1) + 1, axes=(0, 1))

    centre, level = mean(colours), mean(rough)
    spread = mean(colours[..., None] * colours[..., None, :]) - centre[..., None] * centre[..., None, :]
    together = mean(colours * rough) - centre * level
    slope = np.linalg.solve(spread + smoothing * np.eye(3), together[..., None])[..., 0]
    offset = level[..., 0] - (slope * centre).sum(axis=-1)
    fitted = (resize(mean(slope), mask.shape) * guide).sum(axis=-1) + resize(mean(offset), mask.shape)
    return np.asarray(np.clip(fitted, 0, 1), dtype=np.float32)


def to_light(encoded: Any) -> Pixels:
    """Convert sRGB from 0 to 1 into linear light, in which shadows and filters multiply."""
    values = np.asarray(encoded, dtype=np.float32)
    return np.where(values <= 0.04045, values / 12.92, ((np.maximum(values, 0) + 0.055) / 1.055) ** 2.4)


def from_light(light: Any) -> Pixels:
    """Convert linear light into sRGB from 0 to 1."""
    values = np.clip(np.asarray(light, dtype=np.float32), 0, 1)
    return np.where(values <= 0.0031308, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)


def curve(points: Floats | list[tuple[float, float]], closed: bool = False, count: int = 64) -> Floats:
    """Give `count` points on a smooth curve through these."""
    known = np.asarray(points, dtype=float)
    known = np.concatenate([known, known[:1]]) if closed else known
    # Steps by the root of the distance keep the curve from looping where points are close.
    steps = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(known, axis=0), axis=1) ** 0.5 + 1e-6)])
    spline = scipy.interpolate.CubicSpline(steps, known, bc_type="periodic" if closed else "natural")
    return np.asarray(spline(np.linspace(0, steps[-1], count, endpoint=not closed)))


def ellipse(centre: Floats | tuple[float, float], width: float, height: float, count: int = 40) -> Floats:
    """Give the outline of an ellipse with these radii, clockwise from its right end."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.asarray(centre + np.column_stack([width * np.cos(angles), height * np.sin(angles)]))


def normals(line: Floats) -> Floats:
    """Give a line's unit normals. Those of a clockwise outline point outwards."""
    along = np.gradient(line, axis=0)
    return np.asarray(along[:, ::-1] * [1, -1] / (np.linalg.norm(along, axis=1, keepdims=True) + 1e-9))


def stroke(line: Floats, width: float | Floats) -> Floats:
    """Give the outline of a line that has this width, which may vary along it."""
    half = normals(line) * np.reshape(width, (-1, 1)) / 2
    return np.concatenate([line + half, (line - half)[::-1]])


def taper(width: float, count: int = 64) -> Floats:
    """Give the widths of a stroke that is pointed at both ends."""
    return width * np.abs(np.sin(np.linspace(0, np.pi, count))) ** 0.6


def fill(outlines: Iterable[Floats], shape: tuple[int, ...]) -> Pixels:
    """Make a mask with smooth edges that is 1 within any of the outlines, which are in pixels."""
    outlines, mask = list(outlines), np.zeros(shape[:2], dtype=np.float32)
    points = np.concatenate(outlines) if outlines else np.zeros((1, 2))
    left, top = np.clip(np.floor(points.min(axis=0)), 0, shape[1::-1]).astype(int).tolist()
    right, bottom = np.clip(np.ceil(points.max(axis=0)), 0, shape[1::-1]).astype(int).tolist()
    if right > left and bottom > top:
        factor = SUPERSAMPLING * (2 if max(right - left, bottom - top) < 128 else 1)
        large = Image.new("L", ((right - left) * factor, (bottom - top) * factor))
        draw = ImageDraw.Draw(large)
        for outline in outlines:
            draw.polygon(((outline - [left, top]) * factor).ravel().tolist(), fill=255)
        mask[top:bottom, left:right] = np.asarray(large.reduce(factor)) / 255
    return mask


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
        return np.asarray(scipy.ndimage.distance_transform_edt(cells) > max(margin * self.unit, 1))

    def without_specks(self, cells: Pixels, least_area: float) -> Pixels:
        """Drop islands and fill holes of less than this many square units."""
        for _ in range(2):
            labels, _ = scipy.ndimage.label(cells)
            cells = ~(cells & (np.bincount(labels.ravel()) >= least_area * self.unit**2)[labels])
        return cells
