"""The one image loader. Models, editors and reports all see a picture the way a person's viewer shows it."""

import io
import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from askance.core.errors import InputError
from askance.core.extras import install_command
from askance.files import png
from askance.files.parquet import ParquetImage, ParquetReader
from askance.files.pixels import Pixels, declared_space, shown_pixels
from askance.files.text import read_bytes

MAX_BYTES = 200_000_000
MAX_PIXELS = 100_000_000
LOADER_VERSION = 1
"""Raise it when most files would give other pixels: it is part of every cache key."""
CORRECTED = b"\0\0\0\x18freeaskance pixels 2"
"""Ends the stored copy of a file whose pixels need correcting, so that answers about the uncorrected ones do not count.

PNG, TIFF and PPM readers stop before it, and in AVIF and HEIC it is a valid empty box.
"""

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff", ".ppm"}
    | {".pgm", ".heic", ".heif"}
)
HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftyphevc", b"ftypmif1")
LFS_POINTER = b"version https://git-lfs"


@dataclass(frozen=True, eq=False)
class MemoryImage:
    """An image that was given in Python, open or as a file's bytes."""

    content: Image.Image | bytes

    def __str__(self) -> str:
        return "the image"


ImageSource = Path | ParquetImage | MemoryImage
"""Where an image of the user's is."""


def place_in_file(source: ImageSource | None) -> tuple[str, int]:
    """Give a key that sorts the images of a Parquet file by their rows, since it can only be read forwards."""
    return (str(source.file), source.row) if isinstance(source, ParquetImage) else ("", 0)


def read_image_file(source: ImageSource, reader: ParquetReader | None = None) -> bytes:
    """Read an image's bytes as they are to be stored, and check that they hold a whole image within the limits.

    A `reader` that is shared among many images of a Parquet file keeps its place in it.
    """
    return read_and_decode(source, reader)[0]


def read_and_decode(source: ImageSource, reader: ParquetReader | None = None) -> tuple[bytes, Image.Image]:
    """Give what `read_image_file` gives and the image too, for the price of decoding it once."""
    data, name = read_unchecked(source, reader)
    pixels = _decode(data, name)
    return _stored(data, pixels, name), pixels.image


def read_unchecked(source: ImageSource, reader: ParquetReader | None = None) -> tuple[bytes, str]:
    """Read an image's bytes as they are, for `bytes_to_store`. Also give what an error should call it."""
    if isinstance(source, Path):
        data = read_bytes(source, MAX_BYTES)
    elif isinstance(source, MemoryImage):
        data = source.content if isinstance(source.content, bytes) else _encode(source.content)
    else:
        with ParquetReader() as own:
            data = (reader or own).read(source) or b""
        if not data and source.named_file:
            return read_unchecked(source.named_file)
        if not data and source.name:
            raise InputError(f"{source} has no bytes, and is not a file of the data set.")
    if not data:
        raise InputError(f"{source} is empty.")
    if len(data) > MAX_BYTES:
        raise InputError(f"{source} has {len(data):,} bytes; the limit is {MAX_BYTES / 1e6:g} MB.")
    return data, str(source)


def bytes_to_store(data: bytes, name: str) -> bytes:
    """Check that a user's file holds a whole image that can be shown as it is meant, and give the bytes to store."""
    return _stored(data, _decode(data, name), name)


def _stored(data: bytes, pixels: Pixels, name: str) -> bytes:
    if pixels.fault:  # Only new files are refused, so one that is already stored can still be decoded.
        raise InputError(f"{name} {pixels.fault}.")
    return data + CORRECTED if pixels.corrected and not data.endswith(CORRECTED) else data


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
        with warnings.catch_warnings(action="ignore"), path.open("rb") as stream:
            return stream.read(len(png.SIGNATURE)) == png.SIGNATURE or bool(Image.open(stream, formats=_formats()))
    except Image.DecompressionBombError:
        return True
    except (OSError, ValueError):
        return False


def decode_image(data: bytes, name: str = "The image", backdrop: str = "white") -> Image.Image:
    """Decode an image as upright 8-bit sRGB on a backdrop, with no metadata. An animation gives its first frame."""
    return _decode(data, name, backdrop).image


def has_transparency(data: bytes) -> bool:
    """Tell from the header of bytes that are known to hold an image whether a backdrop may show through it."""
    with warnings.catch_warnings(action="ignore"), _open(data) as image:
        return image.has_transparency_data


def _open(data: bytes) -> Image.Image:
    return Image.open(io.BytesIO(png.without_text(data)), formats=_formats())


def _decode(data: bytes, name: str, backdrop: str = "white") -> Pixels:
    limit = f"the limit is {MAX_PIXELS // 10**6} megapixels"
    try:
        with warnings.catch_warnings(action="ignore"):
            opened = _open(data)
            if opened.width * opened.height > MAX_PIXELS:
                raise InputError(f"{name} is {opened.width:,} × {opened.height:,} pixels; {limit}.")
            return shown_pixels(opened, declared_space(data), backdrop)
    except Image.DecompressionBombError as error:
        raise InputError(f"{name} has too many pixels; {limit}.") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name} {_why_unreadable(data)}.") from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decoder has its own way of failing on damaged bytes.
        raise InputError(f"{name} is damaged or cut short ({error}).") from error


def _why_unreadable(data: bytes) -> str:
    """Say why Pillow does not recognise a file, in words that follow its name."""
    if data[4:12] in HEIC_BRANDS and "HEIF" not in _formats():
        return f"is HEIC, which needs the extra `heic` ({install_command('heic')})"
    if data.startswith(LFS_POINTER):
        return "is a Git LFS pointer, and not the image. Run `git lfs pull`"
    return (
        f"is not an image in a known format ({', '.join(_formats())}), or is damaged or cut short. "
        "Save a rare kind, such as a floating-point TIFF, as RGB with 8 or 16 bits a channel"
    )


def image_suffix(data: bytes) -> str:
    """Give the file suffix, without its dot, for bytes that are known to hold an image."""
    with warnings.catch_warnings(action="ignore"), _open(data) as image:
        return {"JPEG": "jpg", "MPO": "jpg", "HEIF": "heic"}.get(str(image.format), str(image.format).lower())


def image_size(data: bytes) -> tuple[int, int]:
    """Read the sides, in pixels, from the header of bytes that are known to hold an image."""
    with warnings.catch_warnings(action="ignore"), _open(data) as image:
        return image.size


def upright(image: Image.Image) -> Image.Image:
    """Convert an image that is already open to what `decode_image` gives."""
    return shown_pixels(image).image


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
