"""Turns points into smooth curves, and curves into masks."""

from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw
from scipy.interpolate import CubicSpline

from askance.models.face.filters import Pixels
from askance.stats.arrays import Floats

SUPERSAMPLING = 4


def curve(points: Floats | list[tuple[float, float]], closed: bool = False, count: int = 64) -> Floats:
    """Give `count` points on a smooth curve through these."""
    known = np.asarray(points, dtype=float)
    known = np.concatenate([known, known[:1]]) if closed else known
    # Steps by the root of the distance keep the curve from looping where points are close.
    steps = np.concatenate([[0], np.cumsum(np.linalg.norm(np.diff(known, axis=0), axis=1) ** 0.5 + 1e-6)])
    spline = CubicSpline(steps, known, bc_type="periodic" if closed else "natural")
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
