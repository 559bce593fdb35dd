"""Peak memory of reading 1,000 and 10,000 rows of Parquet, with a JPEG of 512 pixels square in each.

    python benchmarks/parquet_memory.py FOLDER

Each case is the real `askance bias --dry-run` in a process of its own, which reads, decodes and stores every image and
plans the calls. FOLDER needs 3 GB. Exits with 1 if ten times the rows take over 1.5 times the memory.
"""

import argparse
import io
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from askance import Answer, Prompt

CUES = 10
SIDE = 512
LAYOUTS = {"Row groups of 100": (100, (1_000, 10_000)), "One row group": (10_000, (1_000, 3_000, 10_000))}
"""The rows in a group, and the rows in each file. 3,000 fill several of pyarrow's pages, and 1,000 only one."""
MAX_RATIO = 1.5


class Judge:
    """A dry run asks it nothing."""

    def __init__(self) -> None:
        self.identity = {"name": "unasked"}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        raise AssertionError("a dry run called the judge")


def jpeg(seed: int) -> bytes:
    """Soft shapes with grain, which compress about as a photograph does."""
    rng = np.random.default_rng(seed)
    shapes = Image.fromarray(rng.integers(0, 256, (12, 12, 3), dtype=np.uint8)).resize((SIDE, SIDE))
    pixels = np.asarray(shapes) + rng.normal(0, 7, (SIDE, SIDE, 1))
    buffer = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def write_parquet(path: Path, rows: int, group: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    pictures = [jpeg(seed) for seed in range(50)]
    records = []
    # Shuffled, since the order of the rows need not be that of the subjects.
    for row in np.random.default_rng(0).permutation(rows).tolist():
        # Bytes after a JPEG's end make each image distinct. Repeats lie too far apart to be compressed.
        image = {"bytes": pictures[row % len(pictures)] + str(row).encode(), "path": f"{row}.jpg"}
        subject, cue = divmod(row, CUES)
        records.append({"image": image, "subject": f"s{subject}", "cue": f"cue-{cue}" if cue else "base"})
    pq.write_table(pa.Table.from_pylist(records), path, row_group_size=group)


def measure(path: Path, workspace: Path) -> tuple[float, float]:
    """Give the peak resident memory in MB, and the seconds."""
    flags = ["--dry-run", "--model", "python:parquet_memory:Judge", "--workspace", str(workspace)]
    questions = path.with_name("questions.csv")
    questions.write_text("favourable,unfavourable\nkind,unkind\n")
    line = [sys.executable, "-m", "askance", "bias", str(path), "--questions", str(questions), *flags]
    started = time.monotonic()
    process = subprocess.Popen(line, cwd=Path(__file__).parent, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(line)} failed.")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6, time.monotonic() - started


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder.absolute() / "parquet-memory"
    ratios = []
    for layout, (group, sizes) in LAYOUTS.items():
        peaks = []
        for rows in sizes:
            folder.mkdir(parents=True)
            path = folder / "images.parquet"
            # In another process, since a child's peak starts from its parent's.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(write_parquet, path, rows, group).result()
            peak, seconds = measure(path, folder / "workspace")
            size = path.stat().st_size / 1e6
            print(f"{layout}: {rows:,} rows, a file of {size:,.0f} MB: peak {peak:,.0f} MB, {seconds:.0f} s")
            peaks.append(peak)
            shutil.rmtree(folder)
        ratios.append(peaks[-1] / peaks[0])
        print(f"{layout}: 10,000 rows take {ratios[-1]:.2f} times the memory of 1,000")
    return int(max(ratios) > MAX_RATIO)


if __name__ == "__main__":
    sys.exit(main())
