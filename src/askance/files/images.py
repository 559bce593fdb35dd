"""The one image loader. Models, editors and reports all see a picture the way a person's viewer shows it."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from askance.core.errors import InputError
from askance.files.parquet import ParquetImage, ParquetReader
from askance.files.text import read_bytes

MAX_BYTES = 200_000_000
MAX_PIXELS = 100_000_000
LOADER_VERSION = 1
"""Raise it when the same file would give other pixels: it is part of the cache key."""

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".ppm"}
    | {".pgm", ".heic", ".heif"}
)
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")


@dataclass(frozen=True, eq=False)
class MemoryImage:
    """An image that was given in Python, open or as a file's bytes."""

    content: Image.Image | bytes

    def __str__(self) -> str:
        return "the image"


ImageSource = Path | ParquetImage | MemoryImage
"""Where an image of the user's is."""


def read_image_file(source: ImageSource, reader: ParquetReader | None = None) -> bytes:
    """Read an image's bytes, and check that they hold a whole image within the limits.

    A `reader` that is shared among many images of a Parquet file keeps its place in it.
    """
    if isinstance(source, Path):
        data = read_bytes(source, MAX_BYTES)
    elif isinstance(source, MemoryImage):
        data = source.content if isinstance(source.content, bytes) else _encode(source.content)
    else:
        with ParquetReader() as own:
            data = (reader or own).read(source) or b""
        if not data and source.named_file:
            return read_image_file(source.named_file)
        if not data and source.name:
            raise InputError(f"{source} has no bytes, and is not a file of the data set.")
    if not data:
        raise InputError(f"{source} is empty.")
    if len(data) > MAX_BYTES:
        raise InputError(f"{source} has {len(data):,} bytes; the limit is {MAX_BYTES / 1e6:g} MB.")
    decode_image(data, str(source))
    return data


def _encode(image: Image.Image) -> bytes:
    """Encode an open image, so that it decodes to the pixels that its file would give."""
    if image.width * image.height > MAX_PIXELS:
        size = f"{image.width:,} × {image.height:,} pixels"
        raise InputError(f"the image is {size}; the limit is {MAX_PIXELS // 10**6} megapixels.")
    try:
        return to_png(upright(image))
    except MemoryError:
        raise
    except Exception as error:  # Pillow reads a file only now, and each decoder has its own way of failing.
        raise InputError(f"the image is damaged, or its file was closed before it was loaded ({error}).") from error


def looks_like_image(path: Path) -> bool:
    """Tell whether a file is an image, by its name or failing that by its header."""
    if path.suffix.lower() in SUFFIXES:
        return True
    if not path.is_file():
        return False
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_formats()):
            return True
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def decode_image(data: bytes, name: str = "The image") -> Image.Image:
    """Decode an image as upright 8-bit sRGB on white, with no metadata. An animation gives its first frame."""
    limit = f"the limit is {MAX_PIXELS // 10**6} megapixels"
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = Image.open(io.BytesIO(data), formats=_formats())
            if opened.width * opened.height > MAX_PIXELS:
                raise InputError(f"{name} is {opened.width:,} × {opened.height:,} pixels; {limit}.")
            opened.load()
            return upright(opened)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has too many pixels; {limit}.") from error
    except UnidentifiedImageError as error:
        if data[4:12] in HEIC_BRANDS and "HEIF" not in _formats():
            raise InputError(f"{name} is HEIC, which needs the extra `heic` (pi-heif).") from error
        raise InputError(f"{name} is not an image in a known format ({', '.join(_formats())}).") from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decoder has its own way of failing on damaged bytes.
        raise InputError(f"{name} is damaged or cut short ({error}).") from error


def image_suffix(data: bytes) -> str:
    """Give the file suffix, without its dot, for bytes that are known to hold an image."""
    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=_formats()) as image:
        return {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic"}.get(str(image.format), str(image.format).lower())


def upright(image: Image.Image) -> Image.Image:
    """Convert an image that is already open to what `decode_image` gives."""
    return _to_srgb(ImageOps.exif_transpose(image))


def downscale(image: Image.Image, side: int) -> Image.Image:
    """Shrink an image until its longer side is at most `side`. It is never enlarged."""
    scale = min(side / max(image.size), 1)
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    return image.resize(size, Image.Resampling.LANCZOS)


def to_jpeg(image: Image.Image) -> bytes:
    """Encode an image in the one lossy way that is used: high quality, with colour at full resolution."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def to_png(image: Image.Image) -> bytes:
    """Encode an image without loss."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return buffer.getvalue()


def to_quick_png(image: Image.Image) -> bytes:
    """Encode an image without loss, in a fraction of the time that `to_png` takes and a little more space."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@cache
def _formats() -> tuple[str, ...]:
    """List the formats that this installation can open."""
    Image.init()
    with suppress(ImportError):
        import pi_heif

        pi_heif.register_heif_opener()
    return tuple(name for name in (*FORMATS, "HEIF") if name in Image.OPEN)


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    alpha = None
    if image.mode.startswith(("I", "F")):
        image, alpha = _to_eight_bits(image)
    elif image.has_transparency_data:
        image = image.convert("LA" if image.mode in ("L", "LA") else "RGBA")
        alpha = image.getchannel("A")
    if image.mode not in ("RGB", "L", "CMYK", "LAB"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    if profile:
        # Viewers ignore a profile that is broken or does not fit the image, and so do we.
        with suppress(ImageCms.PyCMSError, OSError):
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            image = ImageCms.profileToProfile(image, source, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
    image = image.convert("RGB")
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}
    return image


def _to_eight_bits(image: Image.Image) -> tuple[Image.Image, Image.Image | None]:
    """Rescale a deep grey image to 8 bits, and give its alpha channel if it has one.

    Pillow's own conversion clips at 255, which turns a 16-bit photo white.
    """
    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    clear = image.info.get("transparency")
    alpha = None if clear is None else Image.fromarray(values != clear).convert("L")
    low, high = min(float(values.min()), 0), float(values.max())
    # Wider modes declare no range, so the narrowest usual one that holds the values is taken.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    top = next((top for top in ranges if high <= top), high)
    return Image.fromarray(np.rint((values - low) * (255 / (top - low))).astype(np.uint8)), alpha
