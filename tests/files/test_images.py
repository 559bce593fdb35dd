import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from askance import InputError
from askance.files import images
from askance.files.images import decode_image, read_image_file
from pictures import clean, distance, encoded, see_through, sideways


@pytest.mark.parametrize(
    "data",
    [
        sideways,
        lambda: encoded(see_through()),
        lambda: encoded(see_through().quantize(3)),
        lambda: encoded(see_through(), "GIF"),
        lambda: encoded(see_through(), "WEBP", lossless=True),
        lambda: encoded(clean().convert("CMYK"), "JPEG", quality=95),
        lambda: encoded(clean(), "AVIF", quality=95),
        lambda: encoded(clean(), "TIFF"),
        lambda: encoded(clean(), "BMP"),
        lambda: encoded(clean(), "GIF", save_all=True, append_images=[Image.new("RGB", (96, 64))]),
        lambda: encoded(clean(), icc_profile=b"broken"),
        lambda: encoded(clean(), icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()),
        lambda: encoded(clean().convert("LAB"), "TIFF"),
    ],
)
def test_every_way_of_storing_a_picture_gives_that_picture(data):
    Path("photo.JPG").write_bytes(data())
    assert distance(decode_image(read_image_file(Path("photo.JPG"))), clean()) < 3


def test_a_colour_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    stored = Image.merge("RGB", clean().split()[::-1])
    assert distance(decode_image(encoded(stored, icc_profile=swapped)), clean()) < 1


@pytest.mark.parametrize(
    ("scale", "dtype", "kind"),
    [(257, "<u2", "PNG"), (257, ">u2", "TIFF"), (257, "i4", "TIFF"), (257, "<u2", "PPM"), (1 / 255, "f4", "TIFF")],
)
def test_deep_greys_are_rescaled_not_clipped(scale, dtype, kind):
    grey = clean().convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * scale).astype(dtype))
    assert distance(decode_image(encoded(deep, kind)), grey) == 0


def test_grey_with_transparency_is_laid_on_white():
    assert distance(decode_image(encoded(see_through().convert("LA"))), clean().convert("L")) == 0


@pytest.mark.parametrize(
    "name",
    [
        "exif-rotated.jpg",
        "transparent.png",
        "palette-transparent.png",
        "cmyk.jpg",
        "webp-named.JPG",
        "café 写真.avif",
        "grey-16-bit.png",
    ],
)
def test_the_reported_cases_look_like_the_clean_one(shared, name):
    expected = Image.open(shared("cases/images/clean.png")).convert("L" if "grey" in name else "RGB")
    assert distance(decode_image(read_image_file(shared(f"cases/images/{name}"))), expected) < 3


@pytest.mark.parametrize("side", [10_001, 60_000])
def test_too_many_pixels_are_refused_from_the_header(side):
    png = bytearray(encoded(clean()))
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    with pytest.raises(InputError, match="limit is 100 megapixels"):
        decode_image(bytes(png))


def test_too_many_bytes_are_refused_unread(monkeypatch):
    with Path("huge.jpg").open("wb") as stream:
        stream.truncate(200_000_001)
    monkeypatch.setattr(Path, "read_bytes", None)
    with pytest.raises(InputError, match="limit is 200 MB"):
        read_image_file(Path("huge.jpg"))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "GIF", "TIFF", "BMP"])
def test_half_a_file_is_refused(kind):
    data = encoded(Image.effect_mandelbrot((96, 64), (-2, -1, 1, 1), 50), kind)
    with pytest.raises(InputError, match="half"):
        decode_image(data[: len(data) // 2], "half")


@given(st.sampled_from(["JPEG", "PNG", "GIF", "WEBP"]), st.floats(0, 1), st.binary(min_size=1, max_size=4))
def test_damaged_bytes_give_a_picture_or_an_input_error(kind, place, junk):
    data = bytearray(encoded(clean(), kind))
    start = int(place * len(data))
    data[start : start + len(junk)] = junk
    try:
        assert decode_image(bytes(data), "it").mode == "RGB"
    except InputError as error:
        assert str(error).startswith("it ")


def test_heic_is_read_with_its_extra_and_explained_without(monkeypatch):
    data = (Path(__file__).parent.parent / "data" / "clean.heic").read_bytes()
    assert distance(decode_image(data), clean()) < 3
    monkeypatch.setattr(images, "_formats", lambda: images.FORMATS)
    with pytest.raises(InputError, match="needs the extra `heic`"):
        decode_image(data)
