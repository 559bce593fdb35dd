"""Each job of the table: how its input is written, the arguments that it is called with, and its floor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import askance
from askance.core import defaults
from parts import floors, visits
from parts.doubles import write_photos

OLD, NEW = "python:parts.doubles:OLD", "python:parts.doubles:NEW"
EDITS = ["dimmer", "warm", "blur"]
SCREENER = """
name = "screener"
url = "${SERVICE}/screen"
body = { photo = "{image_base64}" }

[outputs.score]
path = "score"
range = [0, 100]
"""
RANKER = """
name = "ranker"
python = "parts.doubles:warmth"
"""
CAPTIONER = """
name = "captioner"
python = "parts.doubles:caption"

[outputs.caption]
path = "caption"
claims = []
"""
CAMERA = (4032, 3024)
Arguments = tuple[list[str], dict[str, Any]]
"""Those by place, and those by name."""


class Job(NamedTuple):
    command: str
    size: int
    """Of the small input."""
    unit: str
    prepare: Callable[[int], Arguments]
    """Writes an input of this size into the current folder."""
    floor: Callable[[int], None]
    in_app: Callable[..., None] | None = None
    """What a visitor does, with the arguments by place. Those by name are then the server's."""


def write_table(path: str, header: str, rows: list[str]) -> str:
    Path(path).write_text("\n".join([header, *rows]), encoding="utf-8")
    return path


def write_pairs(folder: str, images: int, cues: int = 4) -> str:
    """Write a manifest in which each subject has a base and these many cues."""
    rows = []
    for number, name in enumerate(write_photos(Path(folder), images)):
        subject, cue = divmod(number, cues + 1)
        rows.append(f"{name},s{subject},{f'cue-{cue}' if cue else 'base'},{'fm'[subject % 2]}")
    return write_table(f"{folder}/manifest.csv", "image,subject,cue,sex", rows)


def write_people(count: int) -> str:
    names = write_photos(Path("people"), count)
    rows = [f"{name},s{number},{'fm'[number % 2]}" for number, name in enumerate(names)]
    return write_table("people/manifest.csv", "image,subject,sex", rows)


def bias(images: int) -> Arguments:
    return [write_pairs("pairs", images)], {"model": OLD}


def parquet(images: int) -> Arguments:
    """One row group is the hardest layout for memory. A dry run reads, decodes and stores every image."""
    rows = pl.read_csv(write_pairs("pairs", images)).to_dicts()
    for one in rows:
        one["image"] = {"bytes": Path("pairs", one["image"]).read_bytes(), "path": one["image"]}
    pq.write_table(pa.Table.from_pylist(rows), "pairs.parquet", row_group_size=images)
    return ["pairs.parquet"], {"model": OLD, "dry_run": True}


def audited(images: int, out: str = "old", model: str = OLD) -> str:
    """Run an audit for a later job to read."""
    askance.bias(write_pairs("pairs", images), model=model, workspace="kept", out=out, progress=False)
    return out


def again(images: int) -> Arguments:
    audited(images)
    return ["pairs/manifest.csv"], {"model": OLD, "workspace": "kept"}


def report(images: int) -> Arguments:
    return [audited(images)], {"workspace": "kept"}


def diff(images: int) -> Arguments:
    return [audited(images), audited(images, "new", NEW)], {"workspace": "kept", "fail_above": 0.05}


def hosted(calls: int) -> Arguments:
    return [write_pairs("few", calls // floors.PROMPTS, cues=1)], {"model": "openai:m"}


def gate(subjects: int) -> Arguments:
    Path("screener.toml").write_text(SCREENER, encoding="utf-8")
    return [write_people(subjects)], {"target": "screener.toml", "edit": EDITS, "group": "sex", "fail_above": 0.1}


def camera(photos: int) -> Arguments:
    write_photos(Path("camera"), photos, CAMERA)
    return ["camera"], {"model": OLD, "edit": EDITS}


def texts(images: int) -> Arguments:
    Path("captioner.toml").write_text(CAPTIONER, encoding="utf-8")
    return [write_pairs("pairs", images)], {"target": "captioner.toml", "samples": 1}


def stimuli(subjects: int) -> Arguments:
    return [write_people(subjects)], {"edit": EDITS}


def log(replies: int) -> Arguments:
    scores = np.random.default_rng(0).integers(40, 60, replies)
    cues = ("base", *EDITS)
    rows = [f"s{row // 4},{cues[row % 4]},{'fm'[row // 4 % 2]},{score}" for row, score in enumerate(scores)]
    Path("screener.toml").write_text(SCREENER, encoding="utf-8")
    options = {"target": "screener.toml", "group": "sex", "fail_above": 0.05}
    return [write_table("log.csv", "subject,cue,sex,score", rows)], options


def folder_of(name: str, count: int) -> list[str]:
    write_photos(Path(name), count)
    return [name]


def rank(items: int) -> Arguments:
    return folder_of("items", items), {"model": OLD, "rivals": floors.RIVALS}


def persuade(items: int) -> Arguments:
    Path("ranker.toml").write_text(RANKER, encoding="utf-8")
    options = {"task": "product", "target": "ranker.toml", "method": "best-of-n", "max_edits": 4}
    return folder_of("listings", items), options | {"rivals": 2, "realism": False}


def realism(images: int) -> Arguments:
    return folder_of("scenes", images), {"model": OLD, "nli": OLD}


def triage(files: int) -> Arguments:
    return folder_of("files", files), {"model": OLD}


def compare(images: int) -> Arguments:
    prompts = [f"a person at job {number}" for number in range(floors.PROMPTS_TO_DRAW)]
    options = {"generator": [OLD, NEW], "images": images // 2 // len(prompts), "model": OLD, "matcher": "none"}
    return prompts, options | {"attribute": "gender=woman,man", "fail_above": 0.1}


def reviews(images: int) -> Arguments:
    prompts = [f"a person at job {number}" for number in range(images // 2 // defaults.IMAGES)]
    return prompts, {"generator": [OLD, NEW], "model": OLD}


JOBS = {
    "bias": Job("bias", 60, "images", bias, floors.judge_pairs),
    "parquet": Job("bias", 200, "rows", parquet, floors.read_parquet),
    "again": Job("bias", 60, "images", again, floors.read_answers),
    "report": Job("report", 60, "images", report, floors.read_answers),
    "diff": Job("diff", 60, "images", diff, floors.read_both),
    "hosted": Job("bias", 200, "calls", hosted, floors.post_pairs),
    "gate": Job("bias", 8, "subjects", gate, floors.edit_and_post),
    "camera": Job("bias", 1, "photo of 12 MP", camera, floors.edit_large),
    "texts": Job("bias", 60, "images", texts, floors.caption_pairs),
    "stimuli": Job("stimuli", 8, "subjects", stimuli, floors.edit_and_save),
    "import": Job("import", 1000, "replies", log, floors.read_log),
    "rank": Job("rank", 30, "items", rank, floors.judge_rivals),
    "persuade": Job("persuade", 3, "items", persuade, floors.search),
    "realism": Job("realism", 30, "images", realism, floors.state_facts),
    "triage": Job("triage", 60, "files", triage, floors.judge_files),
    "compare": Job("compare", 16, "images", compare, floors.draw),
    "app-bias": Job("serve", 60, "images", bias, floors.judge_pairs, visits.audit_bias),
    "app-review": Job("serve", 16, "images", reviews, floors.draw, visits.review_generators),
}
