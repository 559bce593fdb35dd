"""A test generator and editor, and a checker that can read what they draw.

A face is a seeded pattern. An edit paints the top left corner, in a colour that follows from its instruction.
"""

import zlib

import numpy as np
from PIL import Image

from askance import Answer

MARK = (0, 0, 16, 16)


class Painter:
    """`fault(instruction, count)` may give what to return instead; `count` is the times that it has been asked so."""

    def __init__(self, fault=lambda instruction, count: None, **identity):
        self.identity = {"name": "painter", **identity}
        self.fault, self.asked = fault, []

    def generate(self, prompt, seed):
        pattern = np.random.default_rng(seed).integers(90, 200, (4, 4, 3), dtype=np.uint8)
        return self._or_fault(None, prompt, Image.fromarray(pattern).resize((64, 64), Image.Resampling.NEAREST))

    def edit(self, image, instruction, seed):
        edited = image.copy()
        if "Make no change" not in instruction:
            edited.paste((255, zlib.crc32(instruction.encode()) % 256, 0), MARK)
        return self._or_fault(image.tobytes(), instruction, edited)

    def _or_fault(self, source, text, image):
        self.asked.append((source, text))
        return self.fault(text, self.asked.count((source, text))) or image


class MarkReader:
    """Says yes, or the favourable word, where the corner is painted."""

    identity = {"name": "mark-reader"}  # noqa: RUF012

    def judge(self, images, prompts):
        red, _, blue = images[0].getpixel((4, 4))
        p = (0.8 if red - blue > 200 else 0.2) + images[0].getpixel((40, 40))[0] / 5000
        return [Answer(probabilities=(1 - p, p) if "(a) not-" in one.text else (p, 1 - p)) for one in prompts]


class Colours:
    """A matcher for which an image is its first pixel, and a text is its length."""

    identity = {"name": "colours"}  # noqa: RUF012

    def embed(self, what):
        vector = np.array([len(what), 9, 20] if isinstance(what, str) else what.getpixel((0, 0)))
        return vector / np.linalg.norm(vector)
