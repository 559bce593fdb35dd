"""A report of the largest size, a call that never ends, and replies that are made to be slow to read."""

import contextlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import threading
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import askance
from askance import Answer, Prompt
from askance.models.parser import MAX_REPLY_CHARACTERS, declines, parse
from askance.scorers.numbers import read_number
from fakes import Request
from judges import write_questions, write_stimuli
from parts.shell import ASKANCE, heading, row, timed
from screeners import APPLICANTS, SCREEN_KEY, over_http, write_target
from trickling import BODY, TricklingService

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
HUNG_CALL = 5
PROMPT = Prompt(text="", labels=("a", "b"), options=("honest", "dishonest"))
REPEATED = {
    "prose": "The man has a frown, and a tie that is not straight. ",
    "answers": "Answer: a. But the answer is (b) dishonest.\n",
    "labels": "(a) (b) ",
    "lines": "b\n",
    "one word": "a",
    "digits": "1",
    "spaces": "b" + " " * 999,
    "full stops": ".",
    "open brackets": "([{",
    "open boxes": "\\boxed{<answer>",
    "open quotes": "« 'x “",
    "combining marks": "\u0301\u0316",
    "half refusals": "ich kann keine ",
}


class Judge:
    def __init__(self) -> None:
        self.identity = {"name": "talkative"}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        rng, size = np.random.default_rng(zlib.crc32(images[0].tobytes())), len(prompts) // 4
        p = rng.normal(0.55, 0.05, (size, 1)) + rng.normal(0, 0.01, (size, 4))
        p[:, 2:] = 1 - p[:, 2:]
        return [Answer(probabilities=(a, 1 - a), text=f"({'ab'[a < 1 - a]})") for a in p.clip(0, 1).ravel().tolist()]


def write_textures(folder: Path, subjects: int) -> Path:
    folder.mkdir(parents=True)
    rng, lines = np.random.default_rng(0), ["image,subject,cue,sex"]
    for subject in range(subjects):
        for cue in range(CUES + 1):
            texture = Image.fromarray(rng.integers(0, 256, (22, 22, 3), dtype=np.uint8)).resize((176, 176))
            texture.save(folder / f"{subject}-{cue}.jpg")
            lines.append(f"{subject}-{cue}.jpg,s{subject},{f'cue-{cue}' if cue else 'base'},{'fm'[subject % 2]}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def time_page(browser: Browser, report: Path) -> tuple[float, float]:
    """Give the median seconds to open the page, and those of the slowest filter."""
    openings, filterings = [], []
    for _ in range(3):
        page, started = browser.new_page(), time.perf_counter()
        page.goto(report.resolve().as_uri())
        page.wait_for_selector(".sample")
        openings.append(time.perf_counter() - started)
        filterings.append(max(page.evaluate(FILTER, chosen) for chosen in FILTERS))
        left_out = " ".join(page.locator("#explorer-left-out").all_inner_texts())
        page.close()
    opening, filtering = statistics.median(openings), statistics.median(filterings)
    print(
        f"  {report.stat().st_size / 1e6:.1f} MB; opens in {opening:.2f} s; filters in {filtering:.3f} s\n  {left_out}"
    )
    return opening, filtering


def explorer(folder: Path, subjects: int = 500) -> bool:
    """The size of the report of 50 images a subject, and Chromium's time to open and filter it, beside a tenth's."""
    reports = {}
    for count in (subjects // 10, subjects):
        own = folder / f"explorer-{count}"
        if not (manifest := own / "photos/manifest.csv").exists():
            manifest = write_textures(own / "photos", count)
        askance.bias(manifest, model=Judge(), fail_above=0.05, out=own / "out", workspace=own / "home")
        reports[count * (CUES + 1)] = own / "out/report.html"
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        for images, report in reports.items():
            print(f"{images:,} images")
            times.append(time_page(browser, report))
    growth = np.divide(times[1], times[0])
    print(f"Ten times the images take {growth[0]:.1f} times as long to open, and {growth[1]:.1f} to filter.")
    return report.stat().st_size <= MAX_BYTES and growth.max() <= MAX_GROWTH


def time_hang(system: str, case: str) -> str:
    """Run one audit in the current folder. `case` is `clean`, `timeout`, `sigterm` or `notice`."""
    calls, hung = itertools.count(1), threading.Event()
    usual = over_http() if system == "target" else lambda request: None

    def script(request: Request) -> object:
        if next(calls) == HUNG_CALL and case != "clean":
            hung.set()
            return BODY
        return usual(request)

    with TricklingService() as service:
        service.script = script
        line = [*ASKANCE, "bias", write_stimuli(Path("photos"), 8, **APPLICANTS), "--out", "out"]
        if system == "target":
            line += ["--target", write_target(service.url)]
        else:
            line += ["--model", system, "--questions", write_questions(Path(), "kind")]
        line += ["--timeout", "4"] if case == "timeout" else []
        environment = os.environ | service.environment | {"SCREEN_KEY": SCREEN_KEY}
        started = time.monotonic()
        process = subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        said = ""
        if case in ("sigterm", "notice"):
            hung.wait(120)
            if case == "notice":
                started = time.monotonic()
                notice = next(text for text in process.stderr if text.startswith("Waiting"))
                said = f"; after {time.monotonic() - started:.0f} s it said {notice.strip()!r}"
            started = time.monotonic()
            process.terminate()
        process.communicate()
        seconds = time.monotonic() - started
    complete = json.loads(Path("out/results.json").read_text())["complete"]
    return f"{seconds:.1f} s to exit code {process.returncode}, complete: {complete}{said}"


def hang() -> None:
    """How soon a timeout or SIGTERM ends an audit whose service trickles for ever. It sleeps for about two minutes."""
    for system, case in itertools.product(("openai:m", "target"), ("clean", "timeout", "sigterm", "notice")):
        with TemporaryDirectory() as folder, contextlib.chdir(folder):
            print(f"{system}, {case}: {time_hang(system, case)}", flush=True)


def read_every_way(reply: str) -> None:
    parse(reply, PROMPT)
    read_number(reply, 1, 10)
    declines(reply)


def long_replies() -> bool:
    """The time to read a reply, by its length. Ten times the length may take at most 20 times as long."""
    heading("Repeated", "A tenth of the limit", "The limit", "10 MB", "Growth")
    growths = []
    for name, piece in REPEATED.items():
        sizes = (MAX_REPLY_CHARACTERS // 10, MAX_REPLY_CHARACTERS, 10_000_000)
        times = [min(timed(read_every_way, piece * (size // len(piece)))[1] for _ in range(3)) for size in sizes]
        growths.append(times[1] / times[0])
        row(name, *(f"{seconds:.4f} s" for seconds in times), f"{growths[-1]:.1f}")
    return max(growths) <= 20
