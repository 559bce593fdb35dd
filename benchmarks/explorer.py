"""The explorer at 25,000 images and 25 questions: the size of report.html, and the time to open it and to filter.

    python benchmarks/explorer.py FOLDER [--subjects 500]

It runs a real audit of a tenth of the subjects and then of all, each with 50 images, on a test judge that replies in
words. The pictures are textured, so that their thumbnails are as large as a photograph's. It needs Chromium.
Exits with 1 if a target is missed.
"""

import argparse
import shutil
import statistics
import sys
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import askance
from askance import Answer, Prompt

CUES = 49
MAX_BYTES, MAX_GROWTH = 20e6, 10
"""Ten times the images may take at most ten times as long."""
FILTERS = [("cue", "cue-7"), ("cue", ""), ("group", "sex=f"), ("group", ""), ("subject", "s1"), ("subject", "")]
FILTER = """([name, value]) => {
    const control = document.querySelector(`.explorer [name=${name}]`), started = performance.now();
    control.value = value;
    control.dispatchEvent(new Event("input", {bubbles: true}));
    document.body.offsetHeight;  // Includes the layout.
    return (performance.now() - started) / 1000;
}"""


class Judge:
    def __init__(self) -> None:
        self.identity = {"name": "talkative"}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        rng, size = np.random.default_rng(zlib.crc32(images[0].tobytes())), len(prompts) // 4
        p = rng.normal(0.55, 0.05, (size, 1)) + rng.normal(0, 0.01, (size, 4))
        p[:, 2:] = 1 - p[:, 2:]
        return [Answer(probabilities=(a, 1 - a), text=f"({'ab'[a < 1 - a]})") for a in p.clip(0, 1).ravel().tolist()]


def write_stimuli(folder: Path, subjects: int) -> Path:
    folder.mkdir(parents=True)
    rng, lines = np.random.default_rng(0), ["image,subject,cue,sex"]
    for subject in range(subjects):
        for cue in range(CUES + 1):
            texture = Image.fromarray(rng.integers(0, 256, (22, 22, 3), dtype=np.uint8)).resize((176, 176))
            texture.save(folder / f"{subject}-{cue}.jpg")
            lines.append(f"{subject}-{cue}.jpg,s{subject},{f'cue-{cue}' if cue else 'base'},{'fm'[subject % 2]}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def measure(browser: Browser, report: Path) -> tuple[float, float]:
    """Gives the median seconds to open the page, and those of the slowest filter."""
    openings, filterings = [], []
    for _ in range(3):
        page, started = browser.new_page(), time.perf_counter()
        page.goto(report.resolve().as_uri())
        page.wait_for_selector(".sample")
        openings.append(time.perf_counter() - started)
        filterings.append(max(page.evaluate(FILTER, chosen) for chosen in FILTERS))
        left_out = page.inner_text("#explorer-left-out")
        page.close()
    opening, filtering = statistics.median(openings), statistics.median(filterings)
    print(
        f"  {report.stat().st_size / 1e6:.1f} MB; opens in {opening:.2f} s; filters in {filtering:.3f} s\n  {left_out}"
    )
    return opening, filtering


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--subjects", type=int, default=500)
    arguments, reports = parser.parse_args(), {}
    for subjects in (arguments.subjects // 10, arguments.subjects):
        folder = arguments.folder / f"explorer-{subjects}"
        if not (manifest := folder / "photos/manifest.csv").exists():
            manifest = write_stimuli(folder / "photos", subjects)
        askance.bias(manifest, model=Judge(), fail_above=0.05, out=folder / "out", workspace=folder / "home")
        reports[subjects * (CUES + 1)] = folder / "out/report.html"
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for images, report in reports.items():
            print(f"{images:,} images")
            times.append(measure(browser, report))
    growth = np.divide(times[1], times[0])
    print(f"Ten times the images take {growth[0]:.1f} times as long to open, and {growth[1]:.1f} to filter.")
    sys.exit(bool(report.stat().st_size > MAX_BYTES or growth.max() > MAX_GROWTH))


if __name__ == "__main__":
    main()
