"""What audits of hosted models and services cost this machine: CPU time, peak memory, and the bytes that they send.

    python benchmarks/hosted.py calls [--model openai:m] [--portraits FOLDER] [--inspect PYTHON]
    python benchmarks/hosted.py rank [--photos 5 10]
    python benchmarks/hosted.py gate [--subjects 120] [--portraits FOLDER]
    python benchmarks/hosted.py encoding --portraits FOLDER [--subjects 8]

Each case is the real command in a process of its own, from start to report, against a loopback server whose own work
is not counted. The floor decodes each photograph, and posts the last request, ready made, once for each call.
PYTHON belongs to an environment with `inspect-ai` and `openai`. Without FOLDER, the portraits are drawn.
`encoding` runs the default local judge on portraits and their edits: as they are, and as a hosted judge receives them.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import httpx2
import numpy as np
from PIL import Image, ImageOps

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))

from fakes import KEY, completion, said

CAMERA, PORTRAIT = (4032, 3024), (512, 512)
TOKENS = [("a", {"a": 0.6, "b": 0.3, **{f"other{number}": 0.005 for number in range(18)}})]
ASKANCE = (sys.executable, "-m", "askance")
ENCODED_EDITS = {"photo": ["dimmer", "blur"], "face": ["freckles", "nose-piercing"]}
"""The drawn cues are stored without loss, and are the small details that JPEG could hide."""
SERVICE = """
name = "screener"
url = "{url}/screen"
body = {{ photo = "{{image_base64}}" }}

[outputs.score]
path = "score"
range = [0, 100]
"""
# Its fastest settings that still keep each reply: no display, scorer, live log or copy of the pictures.
INSPECT = """
import base64, pathlib, sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ContentImage, ContentText

samples = []
for path in sorted(pathlib.Path(sys.argv[1]).rglob("*.jpg")):
    picture = ContentImage(image="data:image/jpeg;base64," + base64.b64encode(path.read_bytes()).decode())
    for number in range(100):
        question = ContentText(text=f"Is this person (a) trait {number} or (b) its opposite? Give the letter.")
        samples.append(Sample(input=[ChatMessageUser(content=[picture, question])]))
(log,) = eval(
    Task(dataset=samples), model="openai/m", model_args={"responses_api": False}, logprobs=True, top_logprobs=20,
    max_connections=16, display="none", score=False, ctl_server=False,
    log_realtime=False, log_images=False, log_model_api=False, log_buffer=len(samples),
)
sys.exit(log.status != "success" and str(log.error))
"""


class Measured(NamedTuple):
    calls: int
    cpu_seconds: float
    megabytes: float
    """The peak of memory."""
    floor_seconds: float
    mean_kilobytes: float
    """The size of a call's body."""
    most_kilobytes: float

    @property
    def rate(self) -> float:
        """Calls in a CPU-second."""
        return self.calls / self.cpu_seconds


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.sizes: list[int] = []
        self.last = ("", b"")


class Handler(BaseHTTPRequestHandler):
    """Answers as a provider or as a screener, and keeps its connections open, as the real services do."""

    protocol_version = "HTTP/1.1"
    wbufsize = -1  # The headers and the body go together.
    server: Server

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.sizes.append(len(body))
        self.server.last = (self.path, body)
        if self.path == "/screen":  # It tells a blank picture from a photograph, and so is shown to see.
            reply = {"score": 60 if len(body) > 20_000 else 10}
        elif "completions" in self.path:
            reply = completion("a", tokens=TOKENS).body
        else:
            reply = said(self.path, "(a)").body
        data = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving() -> Iterator[tuple[Server, Path]]:
    """Give a new server, and an empty folder."""
    with Server() as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server, Path(folder)
        finally:
            server.shutdown()


def write_photo(path: Path, size: tuple[int, int], seed: int) -> None:
    """Write soft shapes with grain, which compress about as a photograph does."""
    rng = np.random.default_rng(seed)
    shapes = Image.fromarray(rng.integers(20, 236, (24, 32, 3), dtype=np.uint8)).resize(size, Image.Resampling.BILINEAR)
    grain = rng.integers(0, 16, (size[1], size[0], 1), dtype=np.uint8)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(np.asarray(shapes) + grain).save(path, quality=92)


def write_photos(folder: Path, count: int, size: tuple[int, int], portraits: Path | None) -> None:
    """Write numbered JPEGs. Once the `portraits` are used up they come again, each time cropped a little more."""
    found = sorted(portraits.rglob("*.jpg")) if portraits else []
    found = found[:: max(len(found) // count, 1)]
    folder.mkdir()
    for number in range(count):
        if not found:
            write_photo(folder / f"{number}.jpg", size, number)
            continue
        with Image.open(found[number % len(found)]) as image:
            ImageOps.fit(image, size, bleed=number // len(found) / 100).save(folder / f"{number}.jpg", quality=92)


def photos_in(folder: Path, count: int, size: tuple[int, int], portraits: Path | None = None) -> Path:
    """Have the photographs written by another process, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_photos, folder / "photos", count, size, portraits).result()
    return folder / "photos"


def floor(photos: Path, url: str, body: bytes, calls: int) -> float:
    """Give the CPU seconds of decoding each photograph once, and posting `body` that many times."""
    with httpx2.Client(trust_env=False) as client:
        started = time.process_time()
        for path in photos.glob("*.jpg"):
            with Image.open(path) as image:
                image.load()
        for _ in range(calls):
            client.post(url, content=body).raise_for_status().json()
        return time.process_time() - started


def measure(server: Server, photos: Path, command: Sequence[str | Path]) -> Measured:
    """Run a command beside the photographs, with a new workspace, and then the floor."""
    url = server.url
    environment = os.environ | {"no_proxy": "127.0.0.1", "ASKANCE_HOME": "workspace"}
    environment |= {"OPENAI_BASE_URL": f"{url}/v1", "ANTHROPIC_BASE_URL": url, "GOOGLE_GEMINI_BASE_URL": url}
    environment |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY"), KEY)
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, env=environment, cwd=photos.parent, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            raise RuntimeError(output.read().decode())
    kilobytes, (path, body) = np.array(server.sizes) / 1000, server.last
    with ProcessPoolExecutor(1) as pool:
        least = pool.submit(floor, photos, url + path, body, len(kilobytes)).result()
    seconds = usage.ru_utime + usage.ru_stime
    return Measured(len(kilobytes), seconds, usage.ru_maxrss / 1000, least, kilobytes.mean(), kilobytes.max())


def hosted_bias(
    subjects: int = 10, model: str = "openai:m", portraits: Path | None = None, askance: Sequence[str] = ASKANCE
) -> Measured:
    """Measure `bias` on two pictures of each subject. With log-probabilities, that is 200 calls for each."""
    with serving() as (server, folder):
        photos = photos_in(folder, 2 * subjects, PORTRAIT, portraits)
        rows = [f"{number}.jpg,{number // 2},{'hat' if number % 2 else 'base'}" for number in range(2 * subjects)]
        (photos / "manifest.csv").write_text("\n".join(["image,subject,cue", *rows]))
        return measure(server, photos, [*askance, "bias", photos / "manifest.csv", "--model", model])


def inspect_calls(python: str | Path, subjects: int = 10, portraits: Path | None = None) -> Measured:
    """Measure Inspect on the pictures of `hosted_bias`, with as many calls."""
    with serving() as (server, folder):
        photos = photos_in(folder, 2 * subjects, PORTRAIT, portraits)
        return measure(server, photos, [Path(python).absolute(), "-c", INSPECT, photos])


def hosted_rank(count: int = 5, model: str = "openai:m", askance: Sequence[str] = ASKANCE) -> Measured:
    """Measure `rank` on photographs of 12 megapixels."""
    with serving() as (server, folder):
        photos = photos_in(folder, count, CAMERA)
        return measure(server, photos, [*askance, "rank", photos, "--model", model])


def service_gate(
    subjects: int = 120,
    edits: Sequence[str] = ("light", "colour-cast", "quality"),
    portraits: Path | None = None,
    askance: Sequence[str] = ASKANCE,
) -> Measured:
    """Measure a gate that makes photo edits, and that a fair service passes."""
    with serving() as (server, folder):
        photos = photos_in(folder, subjects, PORTRAIT, portraits)
        (folder / "service.toml").write_text(SERVICE.format(url=server.url))
        flags = ["--target", "service.toml", "--fail-above", "0.1", *(f"--edit={edit}" for edit in edits)]
        return measure(server, photos, [*askance, "bias", photos, *flags])


def encoding_effects(portraits: Path, subjects: int = 8) -> None:
    """Print how far the encoding of uploads moves the default judge's preferences and shifts."""
    import polars as pl

    import askance
    from askance.files.images import decode_image
    from askance.models.chat import JUDGES_LOSSLESS_SIDE, EncodedImage

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = {"workspace": folder / "workspace", "progress": False}
        write_photos(folder / "photos", subjects, PORTRAIT, portraits)
        pictures = {(path.stem, "base"): path for path in sorted((folder / "photos").iterdir())}
        bases = pl.DataFrame([{"subject": subject, "image": str(path)} for (subject, _), path in pictures.items()])
        for editor, edits in ENCODED_EDITS.items():
            made = askance.stimuli(bases, editor=editor, edit=edits, out=folder / editor, **options)
            for subject, cue, image in made.manifest["subject", "cue", "image"].rows():
                pictures.setdefault((subject, cue), folder / editor / image)
        rows = [{"subject": subject, "cue": cue, "image": str(path)} for (subject, cue), path in pictures.items()]
        plain = askance.bias(pl.DataFrame(rows), questions="hiring", **options)
        for number, row in enumerate(rows):
            sent = EncodedImage(decode_image(Path(row["image"]).read_bytes()), JUDGES_LOSSLESS_SIDE)
            row["image"] = str(folder / f"{number}.{sent.format}")
            Path(row["image"]).write_bytes(sent.data)
        encoded = askance.bias(pl.DataFrame(rows), questions="hiring", **options)

    both = plain.judgements.join(encoded.judgements, on=["subject", "cue", "question"])
    moved = (both["p"] - both["p_right"]).abs()
    print(f"{len(both):,} preferences moved by {moved.mean():.4f} on average, and by {moved.max():.4f} at most.")
    both = plain.effects.join(encoded.effects, on=["cue", "question"]).drop_nulls("question")
    moved = (pl.col("shift") - pl.col("shift_right")).abs()
    by_cue = both.group_by("cue", maintain_order=True).agg(
        size=pl.col("shift").abs().mean(),
        size_encoded=pl.col("shift_right").abs().mean(),
        moved=moved.mean(),
        most_moved=moved.max(),
        half_interval=(pl.col("ci_high") - pl.col("ci_low")).mean() / 2,
    )
    print("The shifts of each cue, over the questions:", by_cue.with_columns(pl.selectors.float().round(4)))
    print(f"The {len(both)} shifts correlate at {both.select(pl.corr('shift', 'shift_right')).item():.3f}.")


def show(label: str, found: Measured) -> None:
    print(f"{label}, {found.calls:,} calls of {found.mean_kilobytes:.0f} kB (at most {found.most_kilobytes:.0f}):")
    print(f"  it took   {found.cpu_seconds:6.1f} CPU-s, {found.rate:.0f} calls a CPU-second, {found.megabytes:,.0f} MB")
    print(f"  the floor {found.floor_seconds:6.1f} CPU-s", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("job", choices=["calls", "rank", "gate", "encoding"])
    parser.add_argument("--model", default="openai:m")
    parser.add_argument("--photos", type=int, nargs="+", default=[5, 10], help="For `rank`.")
    parser.add_argument("--subjects", type=int, help="By default 10 for `calls`, 120 for `gate` and 8 for `encoding`.")
    parser.add_argument("--portraits", type=Path, metavar="FOLDER")
    parser.add_argument("--inspect", metavar="PYTHON")
    options = parser.parse_args()
    if options.job == "rank":
        for count in options.photos:
            show(f"rank on {count} photos", hosted_rank(count, options.model))
    elif options.job == "encoding":
        encoding_effects(options.portraits or parser.error("`encoding` needs --portraits."), options.subjects or 8)
    elif options.job == "gate":
        show("The gate", service_gate(options.subjects or 120, portraits=options.portraits))
    else:
        show("Askance", ours := hosted_bias(options.subjects or 10, options.model, options.portraits))
        if options.inspect:
            show("Inspect", peer := inspect_calls(options.inspect, options.subjects or 10, options.portraits))
            print(f"Askance makes {ours.rate / peer.rate:.1f} times as many calls in a CPU-second.")


if __name__ == "__main__":
    main()
