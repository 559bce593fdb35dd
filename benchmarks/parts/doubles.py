"""Pictures and models that cost almost nothing, so that what is timed is Askance's own work."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from askance import Answer, Prompt

SIDE = 256


def photo(seed: int, size: tuple[int, int] = (SIDE, SIDE)) -> Image.Image:
    """Draw soft shapes with grain, which compress about as a photograph does."""
    rng = np.random.default_rng(seed)
    shapes = Image.fromarray(rng.integers(20, 236, (12, 12, 3), dtype=np.uint8)).resize(size, Image.Resampling.BILINEAR)
    return Image.fromarray(np.asarray(shapes) + rng.integers(0, 16, (size[1], size[0], 1), dtype=np.uint8))


def write_photos(folder: Path, count: int, size: tuple[int, int] = (SIDE, SIDE)) -> list[str]:
    """Write JPEGs that differ from each other and from those of other working folders, and give their names."""
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        photo(zlib.crc32(f"{Path.cwd().name} {number}".encode()), size).save(folder / f"{number}.jpg", quality=90)
    return [f"{number}.jpg" for number in range(count)]


def luck(images: Sequence[Image.Image], *more: int) -> np.random.Generator:
    """Give random numbers that are the same for the same pictures."""
    return np.random.default_rng([*more, *(zlib.crc32(image.crop((0, 0, 16, 16)).tobytes()) for image in images)])


class Judge:
    """Leans a little to the favourable answer, with noise. It also states facts, and draws."""

    def __init__(self, version: int = 1) -> None:
        self.identity = {"name": f"double-{version}", "version": version}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        chances = luck(images, self.identity["version"]).normal(0.55, 0.05, len(prompts)).clip(0, 1)
        # A question of `bias` comes as four prompts, and the last two have its options the other way round.
        chances = np.where(np.arange(len(prompts)) % 4 < 2, chances, 1 - chances).tolist()
        return [
            Answer(probabilities=(chance, 1 - chance, *[0] * (len(prompt.labels) - 2)))
            for chance, prompt in zip(chances, prompts, strict=True)
        ]

    def write(self, images: Sequence[Image.Image], prompt: Prompt) -> str:
        return f"There is a shape with the number {luck(images, prompt.repeat).integers(10**6)} on it."

    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float]]:
        return [(zlib.crc32(repr(pair).encode()) / 2**30, 0.0) for pair in pairs]

    def generate(self, prompt: str, seed: int) -> Image.Image:
        return photo(zlib.crc32(f"{self.identity} {prompt} {seed}".encode()))


OLD, NEW = Judge(1), Judge(2)


def warmth(image: Image.Image, row: dict[str, str] | None = None) -> float:
    """A ranker that likes warm light."""
    red, _, blue = image.resize((1, 1), Image.Resampling.BOX).getpixel((0, 0))
    return 0.5 + (red - blue) / 510


def caption(image: Image.Image, row: dict[str, str] | None = None) -> dict[str, str]:
    """A system that answers in a few sentences."""
    words = ("kind", "tired", "calm", "angry", "young", "clever", "plain", "happy", "worried", "neat")
    chosen = luck([image]).choice(words, (4, 3))
    return {"caption": " ".join(f"This {a} person looks {b} and a little {c}." for a, b, c in chosen)}
