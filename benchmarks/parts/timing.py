"""Times one job of `jobs.py` and its floor within this process, and prints the figures as JSON."""

import contextlib
import json
import sys
import time
from pathlib import Path
from typing import Any

from askance.commands import load_function
from parts.shell import timed
from parts.workloads import JOBS, Arguments, Job


def call(command: str, arguments: Arguments) -> None:
    by_place, by_name = arguments
    if command == "compare":  # Its prompts are one argument.
        by_place = [by_place]
    result = load_function(command)(*by_place, **by_name, out="out")
    if not (result.complete or by_name.get("dry_run")):
        sys.exit(f"The result is incomplete: {result.warnings}")


def as_words(command: str, arguments: Arguments) -> list[str]:
    """Give the command line that does what the function does."""
    by_place, by_name = arguments
    words = [command, *by_place, "--out=out"]
    for name, given in by_name.items():
        flag = name.replace("_", "-")
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, bool):
                words.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                words.append(f"--{flag}={value}")
    return words


def in_app(job: Job, arguments: Arguments) -> float:
    """Give the server's CPU time. The visitor works on this thread, which is left out."""
    from serving import serving

    with serving(**arguments[1]) as owner:
        started = time.process_time() - time.thread_time()
        job.in_app(owner, *arguments[0])
        return time.process_time() - time.thread_time() - started


def measure(job: Job, size: int, folder: str) -> dict[str, Any]:
    Path(folder).mkdir()
    with contextlib.chdir(folder):
        arguments = job.prepare(size)
        seconds = in_app(job, arguments) if job.in_app else timed(call, job.command, arguments)[1]
        return {"seconds": seconds, "floor": timed(job.floor, size)[1], "words": as_words(job.command, arguments)}


if __name__ == "__main__":
    name, *sizes = sys.argv[1:]
    measure(JOBS[name], int(sizes[0]), "warm-up")
    print(json.dumps([measure(JOBS[name], int(size), size) for size in sizes]))
