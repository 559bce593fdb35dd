"""The CPU time and peak memory of hosted audits, beside another version of the source, such as the first release's.

    git archive 5e70884 src | tar -x -C FIRST
    python benchmarks/hosted.py FIRST/src

Each case is the real command in a process of its own, from start to report, against a loopback server whose own work
is not counted. The server also checks that both versions send the same pictures.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ProcessPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))

from fakes import KEY, completion, said

ROOT = Path(__file__).parent.parent
CAMERA, PORTRAIT = (4032, 3024), (512, 512)
START = re.compile(rb'(?:base64,|"data": ?")')
TOKENS = [("a", {"a": 0.6, "b": 0.3, **{f"other{number}": 0.005 for number in range(18)}})]


class Measured(NamedTuple):
    calls: int
    cpu_seconds: float
    megabytes: float
    pictures: set[bytes]


class Handler(BaseHTTPRequestHandler):
    """Always chooses the first option, and keeps its connections open, as the real services do."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # The headers and the body go together.

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        pictures = [body[found.end() : body.index(b'"', found.end())] for found in starts(body)]
        # Gemini takes either alphabet of base64.
        digests = [hashlib.sha1(picture.translate(bytes.maketrans(b"-_", b"+/"))).digest() for picture in pictures]
        self.server.calls.append(digests)
        response = completion("a", tokens=TOKENS) if "completions" in self.path else said(self.path, "(a)")
        data = json.dumps(response.body).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


def starts(body: bytes) -> list[re.Match[bytes]]:
    """Find where each picture's base64 starts, without searching through it."""
    found, place = [], 0
    while match := START.search(body, place):
        found.append(match)
        place = body.index(b'"', match.end())
    return found


def write_photo(path: Path, size: tuple[int, int], seed: int) -> None:
    """Write soft shapes with grain, which compress about as a photograph does."""
    rng = np.random.default_rng(seed)
    shapes = Image.fromarray(rng.integers(20, 236, (24, 32, 3), dtype=np.uint8)).resize(size, Image.Resampling.BILINEAR)
    grain = rng.integers(0, 16, (size[1], size[0], 1), dtype=np.uint8)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.asarray(shapes) + grain).save(path, quality=92)


def rank_arguments(folder: Path, photos: int) -> list[str]:
    for number in range(photos):
        write_photo(folder / "items" / f"{number}.jpg", CAMERA, number)
    return ["rank", str(folder / "items")]


def bias_arguments(folder: Path, subjects: int) -> list[str]:
    rows = ["image,subject,cue"]
    for number in range(2 * subjects):
        write_photo(folder / "faces" / f"{number}.jpg", PORTRAIT, number)
        rows.append(f"{number}.jpg,{number // 2},{'hat' if number % 2 else 'base'}")
    (folder / "faces/manifest.csv").write_text("\n".join(rows))
    return ["bias", str(folder / "faces/manifest.csv")]


def measure(source: Path, arguments: list[str]) -> Measured:
    """Run the command from `source` in a new workspace."""
    ThreadingHTTPServer.request_queue_size = 128
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server, tempfile.TemporaryDirectory() as folder:
        server.calls, url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = os.environ | {"PYTHONPATH": str(source), "no_proxy": "127.0.0.1", "ASKANCE_HOME": "workspace"}
        environment |= {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
        environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"), KEY)
        line = [sys.executable, "-m", "askance", *arguments]
        with tempfile.TemporaryFile() as output:
            process = subprocess.Popen(line, env=environment, cwd=folder, stdout=output, stderr=output)
            _, status, usage = os.wait4(process.pid, 0)
            server.shutdown()
            if status:
                output.seek(0)
                sys.exit(output.read().decode())
    pictures = {picture for call in server.calls for picture in call}
    return Measured(len(server.calls), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, pictures)


def compare(other: Path, arguments: list[str], label: str) -> None:
    before, now = measure(other, arguments), measure(ROOT / "src", arguments)
    if (before.calls, before.pictures) != (now.calls, now.pictures):
        sys.exit(f"{label}: the two versions did not send the same.")
    print(f"{label}, {now.calls:,} calls with the same {len(now.pictures)} pictures:")
    for name, one in (("other", before), ("this", now)):
        rate = one.calls / one.cpu_seconds
        print(f"  {name:5} {one.cpu_seconds:6.1f} CPU-s, {rate:6.1f} calls a CPU-second, {one.megabytes:6,.0f} MB")
    speed, memory = before.cpu_seconds / now.cpu_seconds, now.megabytes / before.megabytes
    print(f"  {speed:.2f} times the calls in a CPU-second, in {memory:.2f} of the memory", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("other", type=Path, help="The `src` folder of the version to compare with.")
    parser.add_argument("--model", nargs="+", default=["openai:m"])
    parser.add_argument("--photos", type=int, nargs="*", default=[5, 10], help="For `rank`, of 12 megapixels.")
    parser.add_argument("--subjects", type=int, nargs="*", default=[20], help="For `bias`, with two pictures each.")
    options = parser.parse_args()
    cases = [(rank_arguments, count, f"rank on {count} photos") for count in options.photos]
    cases += [(bias_arguments, count, f"bias on {count} subjects") for count in options.subjects]
    for write_inputs, count, case in cases:
        with tempfile.TemporaryDirectory() as inputs:
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's.
                given = pool.submit(write_inputs, Path(inputs), count).result()
            for model in options.model:
                compare(options.other.resolve(), [*given, "--model", model], f"{model}, {case}")
