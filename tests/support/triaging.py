"""Pictures that are sharp and all different, and a cheap judge that reads its answers from their corner."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import askance
from askance import Answer

CORNER = 8


def drawing(seed, weird=0.1, marked=0.1, side=96):
    """Rectangles. The corner's red is how weird it is, and its green the answer to any other question."""
    generator = np.random.default_rng(seed)
    image = Image.new("RGB", (side, side), "grey")
    draw = ImageDraw.Draw(image)
    for _ in range(12):
        xs, ys = np.sort(generator.integers(0, side, (2, 2))).tolist()
        draw.rectangle((xs[0], ys[0], xs[1], ys[1]), fill=tuple(generator.integers(0, 256, 3).tolist()))
    draw.rectangle((0, 0, CORNER, CORNER), fill=(round(250 * weird), round(250 * marked), 0))
    return image


class CornerJudge:
    def __init__(self):
        self.identity, self.calls = {"name": "corner"}, 0

    def judge(self, images, prompts):
        self.calls += 1
        red, green, _ = images[0].getpixel((0, 0))
        chances = [min((red if "common sense" in prompt.text else green) / 250, 1) for prompt in prompts]
        return [Answer(probabilities=(yes, 1 - yes)) for yes in chances]


def mixed_folder():
    """Writes `images`, with a file of every kind."""
    folder = Path("images")
    (folder / "sub").mkdir(parents=True)
    for name in ("fine.png", "sub/fine.png"):
        drawing(0).save(folder / name)
    drawing(1, weird=0.9).save(folder / "weird.png")
    drawing(2, weird=0.4).save(folder / "odd.png")
    drawing(3, weird=0.3, marked=0.8).save(folder / "marked.png")
    drawing(4, weird=0.2).resize((256, 256)).filter(ImageFilter.GaussianBlur(4)).save(folder / "blurred.png")
    Image.new("RGB", (64, 64)).save(folder / "black.png")
    (folder / "cut.png").write_bytes((folder / "odd.png").read_bytes()[:200])
    (folder / "empty.jpg").touch()
    (folder / "fine.txt").write_text("a caption")
    return folder


def triage(folder, **options):
    return askance.triage(folder, **{"model": CornerJudge(), "progress": False} | options)
