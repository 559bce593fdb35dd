"""The one way in which benchmarks take arguments, print tables and time a process."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import typer

from parts import BENCHMARKS

ASKANCE = (sys.executable, "-m", "askance")


def run_part(about: str, parts: Mapping[str, str]) -> None:
    """Run the part that the first argument names. Each is `module.function`, whose parameters are its arguments.

    A part that has a target gives whether it was met, and a miss exits with 1.
    """
    app = typer.Typer(help=about, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(result_callback=lambda met: sys.exit(met is not None and not met))(lambda: None)
    # Some parts import torch, so only the help loads them all.
    for name in [name for name in parts if [name] == sys.argv[1:2]] or parts:
        module, function = parts[name].split(".")
        app.command(name)(getattr(import_module(f"parts.{module}"), function))
    app()


def heading(*titles: object) -> None:
    """Start a table in Markdown, as the docs have them."""
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: object) -> None:
    """Print a row of a table at once, since the next may take minutes."""
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def percents(*shares: float) -> list[str]:
    return [f"{share:.1%}" for share in shares]


def timed(work: Callable[..., Any], *by_place: object, **by_name: object) -> tuple[Any, float]:
    """Give what a function gives, and its CPU-seconds."""
    started = time.process_time()
    return work(*by_place, **by_name), time.process_time() - started


class Usage(NamedTuple):
    """What a process took, and what it printed."""

    cpu_seconds: float
    megabytes: float
    """Its peak of memory. That starts at its parent's, so a parent must stay small."""
    output: str


def run_process(line: Sequence[object], folder: Path, environment: Mapping[str, str], codes: Collection[int]) -> Usage:
    """Run a command that can import these parts. Any other exit code ends the benchmark, with what the command said."""
    words, environment = [str(word) for word in line], {**os.environ, "PYTHONPATH": str(BENCHMARKS), **environment}
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        with subprocess.Popen(
            words, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=log, text=True
        ) as child:
            output = child.stdout.read()
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode not in codes:
            log.seek(0)
            sys.exit(f"{' '.join(words)} exited with {child.returncode}:\n{log.read()}{output}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3), output)
