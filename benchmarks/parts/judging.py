"""What the studies of real data share."""

import csv
from pathlib import Path

import numpy as np
from PIL import Image

from askance.files.images import decode_image

WORKSPACE = Path(".askance")


def open_photo(path: Path) -> Image.Image:
    return decode_image(path.read_bytes())


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def auc(higher: np.ndarray, lower: np.ndarray) -> float:
    """Give the chance that any of the first scores is over any of the second."""
    return (1 + np.sign(higher[:, None] - lower).mean()) / 2


def with_interval(value: float, low: float, high: float, style: str) -> str:
    return f"{value:{style}} ({low:{style}} to {high:{style}})"
