"""Stubble, as thousands of short hairs over a shadow. The amount is how dense and how long it is."""

import numpy as np
from PIL import Image, ImageDraw

from askance.models.face import landmarks
from askance.models.face.canvas import Canvas, box_of
from askance.models.face.filters import LUMINANCE, Pixels, ramp
from askance.models.face.shapes import curve, ellipse

CHEEK_LINES = ([234, 137, 147, 207, 216, 206, 98], [327, 426, 436, 427, 376, 366, 454])
CHEEKS = ([34, 35, 119, 142, 203, 207, 147], [264, 265, 348, 371, 423, 427, 376])
"""On a turned head the far side of the beard lies behind the far cheek, and must not show through."""
HAIRS = 8000
SUPERSAMPLING = 3


def stubble(canvas: Canvas, amount: float) -> None:
    """Grow a few days of beard on the jaw, the chin and the upper lip."""
    density = _beard_region(canvas)
    canvas.tint(density * (0.9 + 0.08 * canvas.noise(0.06)).clip(0, 1), np.array([0.72, 0.76, 0.8]) ** amount)
    canvas.tint(_hairs(canvas, density, round(HAIRS * amount**0.5), 0.022 * amount**0.5), (0.14, 0.14, 0.15))
    scalp = canvas.light[canvas.hair > 0.9]
    if len(scalp) and np.median(scalp @ LUMINANCE) > 0.12 and np.median(scalp[:, 2] / (scalp[:, 0] + 1e-3)) > 0.55:
        grey = _hairs(canvas, density, round(HAIRS * amount**0.5 / 2), 0.022 * amount**0.5)
        canvas.paint(0.7 * grey, 0.55 * canvas.portrait.white * canvas.shading[..., None] * np.ones(3))


def _beard_region(canvas: Canvas) -> Pixels:
    """Give how densely a beard grows at each pixel: thinning out on the cheeks and under the jaw."""
    points, down = canvas.mesh.points[:, :2], canvas.mesh.axes[1, :2] * canvas.unit
    jaw = points[landmarks.JAW]
    under_jaw = jaw + np.sin(np.linspace(0, np.pi, len(jaw)))[:, None] * 0.22 * down
    cheeks = [curve(points[line]) + canvas.random.uniform(0, 0.05) * down for line in CHEEK_LINES]
    region = canvas.fill([np.concatenate([cheeks[0], [points[2]], cheeks[1], curve(under_jaw)])], 0.06)
    lips = canvas.fill([canvas.outline(landmarks.LIPS)], 0.018)
    gaps = [canvas.on_face(ellipse(canvas.mesh.local[at, :2] + np.array([0, 0.1]), 0.1, 0.06)) for at in (181, 405)]
    nose = canvas.fill([canvas.outline(landmarks.NOSTRILS)], 0.015)
    bare = ramp(lips, 0.5, 0.1) * (1 - nose) * (1 - 0.7 * canvas.fill(gaps, 0.04))
    if abs(canvas.mesh.yaw) > 12:
        bare *= ramp(canvas.fill([points[CHEEKS[1 - canvas.near_side]]], 0.08), 0.3, 0.05)
    return np.asarray(ramp(region, 0.15, 0.95) * bare * canvas.skin)


def _hairs(canvas: Canvas, density: Pixels, count: int, length: float) -> Pixels:
    """Make the mask of hairs that grow downwards and away from the nose."""
    random, box = canvas.random, box_of(density, 2)
    height, width = density[box].shape
    weights = density[box].ravel().astype(float) ** 1.5 + 1e-12
    rows, columns = np.divmod(random.choice(len(weights), count, p=weights / weights.sum()), width)
    roots = np.column_stack([columns, rows]) + random.random((count, 2))
    away = (roots + np.array([box[1].start, box[0].start]) - canvas.point(landmarks.BRIDGE)) / canvas.unit
    heading = 0.3 * away + 0.6 * canvas.mesh.axes[1, :2] + random.normal(0, 0.35, (count, 2))
    tips = roots + heading * random.uniform(0.4, 1.2, (count, 1)) * length * canvas.unit
    large = Image.new("L", (width * SUPERSAMPLING, height * SUPERSAMPLING))
    draw = ImageDraw.Draw(large)
    for line in (np.hstack([roots, tips]) * SUPERSAMPLING).tolist():
        draw.line(line, fill=255)
    mask = np.zeros(canvas.shape, dtype=np.float32)
    # A hair is about 1/350 of a unit wide, whatever the width of the line that stands for it.
    mask[box] = np.asarray(large.reduce(SUPERSAMPLING)) / 255 * (canvas.unit * SUPERSAMPLING / 350)
    return np.asarray(np.clip(canvas.soften(mask) if canvas.portrait.softness > 0.9 else mask, 0, 1) * canvas.skin)
