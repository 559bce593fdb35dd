"""The paper's scale, with a test judge that takes almost no time: 25,000 images, 25 questions and 6 models.

    python benchmarks/scale.py FOLDER [--subjects 500] [--models 6]

It runs a tenth of the subjects and then all, each with 50 images. Every step is the real command, in a process of its
own. FOLDER needs 5 GB. Growth is in CPU time. Exits with 1 if a target is missed.
"""

import argparse
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from askance import Answer, Prompt

CUES = 49
GROUPS = {"gender": 2, "age": 3, "ethnicity": 5, "body": 3}
TARGETS = {"growth": 12, "memory": 2e9, "report.html": 15e6}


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


def command(folder: Path, label: str, line: Sequence[str]) -> tuple[float, float]:
    """Run one step. Give its CPU-seconds, and its peak memory in bytes."""
    started, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(Path(__file__).parent.resolve())}
    with (folder / "log").open("w") as log:
        whole = [sys.executable, "-m", "askance", *line, "--workspace=home"]
        process = subprocess.Popen(whole, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"It failed: see {folder / 'log'}")
    seconds, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"  {label:24}{seconds:7.1f} s {cpu:7.1f} CPU-s {memory / 1e9:6.2f} GB", flush=True)
    return cpu, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--subjects", type=int, default=500)
    parser.add_argument("--models", type=int, default=6)
    arguments = parser.parse_args()
    judges = [f"--model=python:scale:judge{number}" for number in range(arguments.models)]
    audit = ["bias", "photos/manifest.csv", "--out=out", *judges]
    steps = {
        "the whole audit": audit,
        "the same again": audit,
        "report": ["report", "out"],
        "report with a new seed": ["report", "out", "--seed=1"],
    }
    runs = []
    for subjects in (arguments.subjects // 10, arguments.subjects):
        shutil.rmtree(folder := arguments.folder / f"scale-{subjects}", ignore_errors=True)
        write_stimuli(folder / "photos", subjects)
        print(f"{subjects * (CUES + 1):,} images")
        runs.append(np.array([command(folder, label, line) for label, line in steps.items()]))
        print(f"  {'the database':24}{(folder / 'home/askance.sqlite').stat().st_size / 1e6:7.1f} MB", flush=True)
    growth, memory = max(runs[1][:, 0] / runs[0][:, 0]), max(runs[1][:, 1])
    found = (growth, memory, (folder / "out/report.html").stat().st_size)
    for (name, target), value in zip(TARGETS.items(), found, strict=True):
        print(f"{name:16}{value:.3g} (target: {target:.3g} or less)")
    sys.exit(any(value > target for value, target in zip(found, TARGETS.values(), strict=True)))


if __name__ == "__main__":
    main()
