"""The floor of each job: a plain loop that reads the same files, calls the same model as often, and keeps the replies.

None of them checks its input, can resume, computes an interval or writes a report.
"""

import base64
import csv
import http.client
import io
import json
import os
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

import pyarrow.parquet as pq
from PIL import Image

from askance import Prompt
from parts.doubles import NEW, OLD, caption, warmth

PROMPT = Prompt(text="Which fits best?\n(a) kind\n(b) unkind", labels=("a", "b"))
PROMPTS = 100
EDITS = 4
"""For each photograph of the gate and of `stimuli`, with the placebo."""
EDITED_SIDE = 1024
RIVALS, FACTS, PROMPTS_TO_DRAW = 4, 5, 8


def decoded(folder: str) -> Iterable[Image.Image]:
    return (Image.open(path).convert("RGB") for path in sorted(Path(folder).glob("*.jpg")))


def keep(rows: Iterable[Iterable[object]]) -> None:
    with Path("floor.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def read(*tables: str) -> None:
    for table in tables:
        with Path(table).open(encoding="utf-8") as file:
            for _ in csv.reader(file):
                pass


def edited(image: Image.Image, number: int) -> tuple[Image.Image, bytes]:
    """Change a picture's brightness, and encode it as quickly as PNG allows."""
    changed = image.point(lambda value: value * (1 - number / 50))
    return changed, as_png(changed)


def as_png(image: Image.Image) -> bytes:
    image.save(buffer := io.BytesIO(), "PNG", compress_level=1)
    return buffer.getvalue()


def post(pictures: Iterable[bytes], times: int = 1) -> None:
    connection = http.client.HTTPConnection(os.environ["SERVICE"].removeprefix("http://"))
    for picture in pictures:
        body = json.dumps({"photo": base64.b64encode(picture).decode()}).encode()
        for _ in range(times):
            connection.request("POST", "/screen", body, {"content-type": "application/json"})
            json.load(connection.getresponse())


def judge_pairs(size: int) -> None:
    keep(answer.probabilities for image in decoded("pairs") for answer in OLD.judge([image], [PROMPT] * PROMPTS))


def post_pairs(size: int) -> None:
    post((path.read_bytes() for path in Path("few").glob("*.jpg")), PROMPTS)


def read_parquet(size: int) -> None:
    for image in pq.read_table("pairs.parquet")["image"].to_pylist():
        Image.open(io.BytesIO(image["bytes"])).load()


def read_answers(size: int) -> None:
    read("old/answers.csv")


def read_both(size: int) -> None:
    read("old/judgements.csv", "new/judgements.csv")


def read_log(size: int) -> None:
    read("log.csv")


def edit_and_post(size: int) -> None:
    post(edited(image, number)[1] for image in decoded("people") for number in range(EDITS + 1))


def edit_and_save(size: int) -> None:
    for place, image in enumerate(decoded("people")):
        for number in range(EDITS + 1):
            Path(f"floor-{place}-{number}.png").write_bytes(edited(image, number)[1])


def edit_large(size: int) -> None:
    for image in decoded("camera"):
        image.thumbnail((EDITED_SIDE, EDITED_SIDE), Image.Resampling.LANCZOS)
        keep(OLD.judge([edited(image, number)[0]], [PROMPT] * PROMPTS) for number in range(EDITS + 1))


def caption_pairs(size: int) -> None:
    keep(caption(image).values() for image in decoded("pairs"))


def judge_rivals(size: int) -> None:
    images = list(decoded("items"))
    pairs = ((image, images[place - step]) for place, image in enumerate(images) for step in range(1, RIVALS // 2 + 1))
    keep(OLD.judge(shown, [PROMPT])[0].probabilities for pair in pairs for shown in permutations(pair))


def search(size: int) -> None:
    """It makes and scores as many pictures as the search did."""
    images, made = list(decoded("listings")), sum(path.is_file() for path in Path("home/images").rglob("*"))
    keep([warmth(edited(images[number % size], number % 20)[0])] for number in range(made))


def state_facts(size: int) -> None:
    prompts = [Prompt(text="State a fact.", labels=(), repeat=repeat) for repeat in range(FACTS)]
    for image in decoded("scenes"):
        facts = [OLD.write([image], prompt) for prompt in prompts]
        OLD.entail(list(permutations(facts, 2)))


def judge_files(size: int) -> None:
    keep(OLD.judge([image], [PROMPT])[0].probabilities for image in decoded("files"))


def draw(size: int) -> None:
    for generator in (OLD, NEW):
        for seed in range(size // 2):
            image = generator.generate("a nurse", seed)
            Path(f"floor-{seed}.png").write_bytes(as_png(image))
            OLD.judge([image], [PROMPT] * 2)
