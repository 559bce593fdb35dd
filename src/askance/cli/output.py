"""What every command prints, and its exit code."""

import io
import logging
import signal
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from enum import IntEnum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import typer

from askance.core.errors import AskanceError, InputError
from askance.core.text import printable

if TYPE_CHECKING:
    from askance.results.result import Result

LINKS = {"manifest.csv": "Manifest", "calibration.json": "Calibration"}


class ExitCode(IntEnum):
    """How a command ended. An incomplete run outranks the gate."""

    DONE = 0
    GATE_NOT_PASSED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _say([record.getMessage()], sys.stderr)


def prepare_process() -> None:
    """Set up the streams, the signals and the log for a command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A cancelled CI job gets its partial results, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger = logging.getLogger("askance")
    logger.addHandler(_LogHandler())
    logger.setLevel(logging.INFO)


@contextmanager
def exit_on_errors() -> Iterator[None]:
    """Turn whatever a command raises into a message and an exit code."""
    try:
        yield
    except typer.Exit:
        raise
    except BaseException as error:  # Python's own code for a crash is 1, which here would read as the gate's verdict.
        if isinstance(error, AskanceError):
            text = f"Error: {error}"
        elif isinstance(error, KeyboardInterrupt):
            text = "Interrupted. Finished work is kept: run the same command to resume."
        else:
            text = f"{traceback.format_exc()}Askance crashed. Finished work is kept."
        _say(text.split("\n"), sys.stderr)
        raise typer.Exit(ExitCode.BAD_INPUT if isinstance(error, InputError) else ExitCode.INCOMPLETE) from None


def print_summary(result: "Result", out: Path | None, dry_run: bool) -> ExitCode:
    """Print a result's warnings and findings, or a dry run's estimate. `out` is None if it wrote no files."""
    from askance.reporting.spending import dry_run_summary, spent

    if dry_run:
        _say(dry_run_summary(result.spending), sys.stdout)
        return ExitCode.DONE
    _say([f"Warning: {warning}" for warning in result.warnings], sys.stderr)
    _say([*result._summary(), *spent(result.spending)], sys.stdout)
    if out:
        links = [f"{LINKS[name]}: {out / name}" for name, _ in result._data_files() if name in LINKS]
        _say([*links, f"Report: {out / 'report.html'}"], sys.stdout)
    if not result.complete:
        return ExitCode.INCOMPLETE
    return ExitCode.DONE if result.gate.verdict in (None, "pass") else ExitCode.GATE_NOT_PASSED


def print_table(table: Any) -> ExitCode:
    """Print the rows of `askance doctor` by their kind. Without a table, print nothing."""
    rows = [] if table is None else table.rows()
    width = max((len(name) for _, name, _, _ in rows), default=0)
    for kind, section in groupby(rows, key=lambda row: row[0]):
        _say([kind.capitalize(), *(f"  {name:{width}}  {state}" for _, name, _, state in section)], sys.stdout)
    # A machine may lack a key or a GPU and still do, but a target must reply and be read.
    unread = any(kind in ("reply", "outputs") and not present for kind, _, present, _ in rows)
    return ExitCode.BAD_INPUT if unread else ExitCode.DONE


def _say(lines: Sequence[str], stream: TextIO) -> None:
    with suppress(OSError):  # A closed pipe or a full disk must not change the exit code.
        for line in lines:
            print(printable(line), file=stream, flush=True)
