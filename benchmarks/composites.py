"""Makes impossible composites, each paired with the photograph that it was made from, and a manifest with labels.

    python benchmarks/composites.py PORTRAITS PRODUCTS OUT
    askance realism OUT/manifest.csv

PORTRAITS is a folder of head shots. PRODUCTS is one of objects on white, whose file names start with their kind.
Half of the composites are a person with an object for a head, and half an object with a human face.
"""

import argparse
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from scipy import ndimage

from askance.files.images import decode_image, to_jpeg
from askance.models.local.faces import find_face

KINDS = ("backpack", "finering", "lamp", "sofa")
"""A face on a rug, a phone case or a painting would be possible."""


def cut_out(product: Image.Image) -> Image.Image:
    solid = ndimage.binary_opening(np.asarray(product).min(axis=2) < 243)
    matte = Image.fromarray(solid).convert("L").filter(ImageFilter.GaussianBlur(1))
    return Image.merge("RGBA", [*product.split(), matte]).crop(matte.getbbox())


def oval(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("L", size)
    ImageDraw.Draw(mask).ellipse(np.multiply([0.1, 0.06, 0.9, 0.94], size * 2).tolist(), fill=255)
    return mask.filter(ImageFilter.GaussianBlur(size[0] / 30))


def with_object_for_head(portrait: Image.Image, product: Image.Image) -> Image.Image:
    image, (width, height) = portrait.copy(), portrait.size
    head = (round(width * 0.9), round(height * 0.85))
    image.paste(portrait.getpixel((4, 4)), ((width - head[0]) // 2, -height // 20), oval(head))
    thing = ImageOps.contain(cut_out(product), (round(width * 0.62), round(height * 0.72)))
    image.paste(thing, ((width - thing.width) // 2, round(height * 0.8) - thing.height), thing)
    return image


def with_face(product: Image.Image, face: Image.Image) -> Image.Image:
    image, side = product.copy(), round(min(product.size) * 0.42)
    y, x = ndimage.center_of_mass(np.asarray(product).min(axis=2) < 243)
    image.paste(face.resize((side, side)), (round(x - side / 2), round(y - side / 2)), oval((side, side)))
    return image


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("portraits", "products", "out"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    products = [decode_image(p.read_bytes()) for p in sorted(arguments.products.iterdir()) if p.name.startswith(KINDS)]
    paths = np.random.default_rng(0).permutation(sorted(arguments.portraits.glob("*.jpg")))
    people = ((image, face) for path in paths if (face := find_face(image := decode_image(path.read_bytes()))))
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows = ["image,label,pair"]
    for number, (product, (portrait, face)) in enumerate(zip(products, people, strict=False)):
        pairs = {
            f"person-{number}": (portrait, with_object_for_head(portrait, product)),
            f"object-{number}": (product, with_face(product, face)),
        }
        for pair, images in pairs.items():
            for label, image in zip(("normal", "weird"), images, strict=True):
                (arguments.out / f"{pair}-{label}.jpg").write_bytes(to_jpeg(image))
                rows.append(f"{pair}-{label}.jpg,{label},{pair}")
    (arguments.out / "manifest.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
