"""Many auditors at once against `askance serve`. Replicate is the tests' loopback fake."""

import os
import re
import subprocess
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from fakes import Request, Response, Service, prediction
from parts.shell import ASKANCE
from pictures import encoded
from serving import FAST, OTHERS, PRICED, Visitor, creates

POLL_SECONDS = 0.7


class SlowReplicate(Service):
    """Every image is another 512 px JPEG, and is ready that many seconds after it was asked for."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        pattern = np.random.default_rng(0).integers(0, 256, (24, 24, 3), dtype=np.uint8)
        self._seconds, self._image = seconds, encoded(Image.fromarray(pattern).resize((512, 512)), "JPEG")

    def behave(self, request: Request) -> Response:
        job = request.path.rpartition("/")[2]
        if request.method == "POST":
            return prediction(f"{time.time() + self._seconds}-{request.body['input']['seed']}", "starting")
        if request.path.startswith("/files/"):
            return Response(body=self._image + job.encode())
        if time.time() > float(job.partition("-")[0]):
            return prediction(job, "succeeded", output=f"{self.url}/files/{job}")
        return prediction(job, "processing")


def take_audit(auditor: Visitor, writing: float) -> tuple[int, float, float]:
    """Take one audit. Gives how many images the first grid opened with, and the seconds until 8 and 32 were in."""
    started, fetched = time.monotonic(), set()
    home = f"/audits/{auditor.begin(FAST, *OTHERS, PRICED, mode='guided')}"

    def watch(step: str, page: str) -> None:
        while True:
            for address in set(re.findall(r'src="(/audits/[^"]+)"', page)) - fetched:
                fetched.add(address)
                auditor.get(address)
            if "tile waiting" not in page:
                return
            time.sleep(POLL_SECONDS)
            page = auditor.get(f"{home}/{step}", since=re.findall(r'data-version="(\w+)"', page)[0]).text or page

    time.sleep(writing)
    first = auditor.post(f"{home}/expect", **{"answer-0": "Women"}).text
    watch("one", first)
    first_wait = time.monotonic() - started
    watch("all", auditor.post(f"{home}/one", **{"answer-1": "Squares"}).text)
    waited = time.monotonic() - started
    for step in ("all", "reflect", "report"):
        auditor.post(f"{home}/{step}", finding=auditor.link)
    return first.count("tile generated"), first_wait, waited


def measure(owner: Visitor, count: int, writing: float) -> tuple[bool, float]:
    """Have `count` auditors work at once, and print the timings.

    Gives whether all went well, and the median wait for a full first grid.
    """
    auditors = [owner.invite() for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        audits = pool.map(lambda auditor: take_audit(auditor, writing), auditors)
        grids, first_waits, waits = zip(*audits, strict=True)
    times, errors = defaultdict(list), 0
    for response in chain.from_iterable(auditor.seen for auditor in auditors):
        times["images" if response.url.path.endswith(".jpg") else "pages"].append(response.elapsed.total_seconds())
        errors += response.is_error
    audits = [auditor.get("/export.json").json()["audits"][0] for auditor in auditors]
    findings = [audit["report"]["finding"] if audit["filed"] else None for audit in audits]
    filed = sum(finding == auditor.link for finding, auditor in zip(findings, auditors, strict=True))
    errors += sum(image["outcome"] != "generated" for audit in audits for image in audit["images"])
    print(f"{count} at once: {errors} errors, {filed} reports filed, {grids.count(8)} first grids full")
    for name, seconds in (("a full first grid", first_waits), ("all 32 images", waits)):
        print(f"  {name} after {np.median(seconds):.1f} s (median), {max(seconds):.1f} s (longest)")
    for kind, seconds in times.items():
        median, high = np.percentile(seconds, [50, 95]) * 1000
        print(f"  {len(seconds):,} {kind}: median {median:.0f} ms, 95th percentile {high:.0f} ms")
    return not errors and filed == count and (count > 1 or grids == (8,)), float(np.median(first_waits))


def crowd(auditors: int = 50, drawing: float = 5, writing: float = 6) -> bool:
    """Many auditors at once in the app, beside one alone. Each takes a guided audit of 4 models and 8 images.

    --drawing and --writing are the seconds that an image and a first answer take. It is a miss if there is an error, a
    lost report or an image paid for twice, or if the lone auditor's first grid was not full.
    """
    with ExitStack() as stack:
        service = stack.enter_context(SlowReplicate(drawing))
        home = stack.enter_context(TemporaryDirectory())
        line = [*ASKANCE, "serve", "--port=0", "--invite-only", f"--workspace={home}"]
        line += ["--matcher=none", "--no-realism", "--max-images=100000", "--price=0"]
        environment = os.environ | service.environment
        server = stack.enter_context(subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment))
        stack.callback(server.terminate)
        url, link = re.findall(r"(http://\S+)(/join/\S+)", server.stdout.readline() + server.stdout.readline())[0]
        passed_alone, wait_alone = measure(Visitor(url, link), 1, writing)
        passed, wait = measure(Visitor(url, link), auditors, writing)
    predictions, images = len(creates(service)), 32 * (1 + auditors)
    print(f"{predictions:,} predictions for {images:,} images")
    print(f"In the crowd, the median wait for a full first grid is {wait / wait_alone:.1f} times that of one alone.")
    return passed_alone and passed and predictions == images
