"""Filters for masks and colours, on arrays of float32."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

Pixels = NDArray[Any]
"""Rows × columns, with or without channels."""
LUMINANCE = np.array([0.2126, 0.7152, 0.0722], dtype=np.float32)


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
        return ndimage.gaussian_filter(values, sigma, mode="nearest", truncate=3, axes=(0, 1))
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
        return ndimage.uniform_filter(values, 2 * max(round(radius / factor), 1) + 1, axes=(0, 1))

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
