"""Converts to sRGB from a colour space that a file names by the codes of ITU-T H.273 (CICP), and not by a profile."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from askance.files import png

SRGB = ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06))
WHITE = (0.3127, 0.329)
WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),  # Display P3
}
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
# Unspecified, sRGB, and those of ordinary video, which are near enough to be shown as they are.
PLAIN_PRIMARIES, PLAIN_TRANSFERS = (1, 2, 5, 6, 7), (1, 2, 6, 7, 13, 14, 15)
HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
HEADER_BYTES = 65_536
BAND_ROWS = 64

Point = tuple[float, float]


class ColourSpace(NamedTuple):
    """The codes for a picture's primaries and its transfer function."""

    primaries: int
    transfer: int
    full_range: bool = True

    @property
    def is_srgb(self) -> bool:
        return self.full_range and self.primaries in PLAIN_PRIMARIES and self.transfer in PLAIN_TRANSFERS

    @property
    def can_convert(self) -> bool:
        known_primaries = self.primaries in (*PLAIN_PRIMARIES, *WIDE_PRIMARIES)
        return self.full_range and known_primaries and self.transfer in (*PLAIN_TRANSFERS, *GAMMAS)

    def __str__(self) -> str:
        if self.transfer in HDR_TRANSFERS:
            return f"HDR ({HDR_TRANSFERS[self.transfer]})"
        return f"CICP {self.primaries}/{self.transfer}{'' if self.full_range else ', narrow range'}"


def declared_space(data: bytes) -> ColourSpace | None:
    """Read the `cICP` chunk of a PNG, or the first `nclx` box of an AVIF or a HEIC."""
    for chunk in png.chunks(data):
        if chunk.kind == b"IDAT":
            break
        if chunk.kind == b"cICP" and len(body := chunk.body(data)) == 4:
            return ColourSpace(body[0], body[1], full_range=bool(body[3]))
    if data[4:8] == b"ftyp":
        codes = data[:HEADER_BYTES].partition(b"colrnclx")[2][:4]
        if len(codes) == 4:  # Their decoders have already seen to the range.
            return ColourSpace(*struct.unpack(">HH", codes))
    return None


def convert_to_srgb(image: Image.Image, space: ColourSpace) -> Image.Image:
    """Convert an RGB image. Colours that sRGB lacks are clipped."""
    levels = np.arange(256) / 255
    if space.transfer in GAMMAS:
        light = levels ** GAMMAS[space.transfer]
    else:
        light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    matrix = np.linalg.solve(_to_xyz(SRGB), _to_xyz(WIDE_PRIMARIES.get(space.primaries, SRGB)))
    pixels = np.array(image)
    for top in range(0, image.height, BAND_ROWS):  # A whole photograph as floats could take gigabytes.
        band = pixels[top : top + BAND_ROWS]
        linear = np.clip(light[band] @ matrix.T, 0, 1)
        band[:] = np.rint(255 * np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055))
    return Image.fromarray(pixels)


def _to_xyz(primaries: tuple[Point, ...]) -> NDArray[np.float64]:
    """Give the matrix from linear RGB to CIE XYZ."""
    points = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, WHITE)]).T
    return np.asarray(points[:, :3] * np.linalg.solve(points[:, :3], points[:, 3]), np.float64)
