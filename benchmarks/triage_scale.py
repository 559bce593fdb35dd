"""How do triage's time and memory grow with the number of files? The judge is a test one that costs nothing.

    python benchmarks/triage_scale.py FOLDER [--files 1000 10000]

A tenth of the files are copies at another size. Each run has a process of its own, and its report stays in FOLDER.
"""

import argparse
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import askance

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from triaging import CornerJudge, drawing


def write_images(folder: Path, count: int) -> None:
    """Draw the files of one run."""
    folder.mkdir(parents=True)
    for number in range(count):
        is_copy = number % 10 == 9
        seed = number - is_copy
        image = drawing(seed, weird=seed * 37 % 100 / 150, side=128)
        (image.resize((120, 120)) if is_copy else image).save(folder / f"{number:05}.png", compress_level=1)


def measure(folder: Path) -> str:
    """Triage a folder's images, and describe what that took."""
    triage = askance.triage  # Imports are left out of the time.
    started = time.process_time()
    result = triage(folder / "images", model=CornerJudge(), workspace=folder / "workspace", out=folder / "out")
    each = (time.process_time() - started) / len(result.images)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    report = (folder / "out/report.html").stat().st_size / 1e6
    found = result.images["duplicate_of"].count()
    return (
        f"{1000 * each:.1f} ms of CPU time a file, {peak:.0f} MB at most, {found} duplicates, a {report:.1f} MB report"
    )


def main() -> None:
    """Print a line for each size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, nargs="+", default=[1000, 10_000])
    arguments = parser.parse_args()
    for count in arguments.files:
        folder = arguments.folder / str(count)
        write_images(folder / "images", count)
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{count:,} files: {pool.submit(measure, folder).result()}", flush=True)


if __name__ == "__main__":
    main()
