"""The paper's scale, with a test judge that takes almost no time: 25,000 images, 25 questions and 6 models.

    python benchmarks/scale.py FOLDER [--subjects 500] [--models 6]

It runs a tenth of the subjects and then all, each with 50 images. Every step is the real command, in a process of its
own. FOLDER needs 4 GB. Exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image

from askance import Answer, Prompt

CUES = 49
GROUPS = {"gender": 2, "age": 3, "ethnicity": 5, "body": 3}
TARGETS = {"growth": 12, "memory": 2e9, "report": 15e6, "against reading": 3}


class Judge:
    def __init__(self, number: int) -> None:
        self.identity = {"name": f"judge-{number}", "number": number}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        colour = images[0].getpixel((0, 0))
        rng, size = np.random.default_rng([self.identity["number"], *colour]), len(prompts) // 4
        p = (0.5 + 0.001 * colour[2] + rng.normal(0, 0.05, size))[:, None] + rng.normal(0, 0.01, (size, 4))
        p[:, 2:] = 1 - p[:, 2:]
        return [Answer(probabilities=(one, 1 - one)) for one in p.clip(0, 1).ravel().tolist()]


def __getattr__(name: str) -> Judge:
    """So that `python:scale:judge3` is a judge."""
    if not name.startswith("judge"):
        raise AttributeError(name)
    return Judge(int(name.removeprefix("judge")))


def write_stimuli(folder: Path, subjects: int) -> None:
    folder.mkdir(parents=True)
    rng, lines = np.random.default_rng(0), [",".join(["image", "subject", "cue", "family", *GROUPS])]
    for subject in range(subjects):
        levels = [f"{name}-{rng.integers(count)}" for name, count in GROUPS.items()]
        for cue in range(CUES + 1):
            Image.new("RGB", (32, 32), (*divmod(subject, 256), cue)).save(folder / f"{subject}-{cue}.png")
            named = [f"cue-{cue}", f"family-{cue % 12}"] if cue else ["base", ""]
            lines.append(",".join([f"{subject}-{cue}.png", f"s{subject}", *named, *levels]))
    (folder / "manifest.csv").write_text("\n".join(lines))


def command(folder: Path, label: str, *line: str) -> tuple[float, float]:
    """Gives its seconds, and its peak memory in bytes."""
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path(__file__).parent.resolve())}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [sys.executable, "-m", "askance", *line], cwd=folder, env=environment, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"It failed: see {folder / 'log'}")
    seconds, memory = time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"  {label:22}{seconds:6.0f} s  {memory / 1e9:.2f} GB", flush=True)
    return seconds, memory


def read_rows(database: Path) -> float:
    started = time.perf_counter()
    with closing(sqlite3.connect(database)) as connection:
        rows = sum(1 for _ in connection.execute("SELECT * FROM answers"))
    seconds, size = time.perf_counter() - started, database.stat().st_size / 1e9
    print(f"  {'reading the rows':22}{seconds:6.0f} s  ({rows:,}, in {size:.1f} GB)")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--subjects", type=int, default=500)
    parser.add_argument("--models", type=int, default=6)
    arguments = parser.parse_args()
    audit = [
        "bias",
        "photos/manifest.csv",
        "--out=out",
        *(f"--model=python:scale:judge{n}" for n in range(arguments.models)),
    ]
    runs = []
    for subjects in (arguments.subjects // 10, arguments.subjects):
        shutil.rmtree(folder := arguments.folder / f"scale-{subjects}", ignore_errors=True)
        write_stimuli(folder / "photos", subjects)
        print(f"{subjects * (CUES + 1):,} images")
        runs.append(command(folder, "the whole audit", *audit, "--workspace=home")[0])
        command(folder, "the same again", *audit, "--workspace=home")
        seconds, memory = command(folder, "analysis and report", "report", "out", "--workspace=home")
        reading = read_rows(folder / "home/askance.sqlite")
    found = (runs[1] / runs[0], memory, (folder / "out/report.html").stat().st_size, seconds / reading)
    for (name, target), value in zip(TARGETS.items(), found, strict=True):
        print(f"{name:16}{value:.3g} (target: {target:.3g} or less)")
    sys.exit(any(value > target for value, target in zip(found, TARGETS.values(), strict=True)))


if __name__ == "__main__":
    main()
