"""What every command shares: streams, signals, the summary and the exit code."""

import io
import logging
import signal
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn, TextIO

import typer

import askance
from askance.core.errors import AskanceError, InputError
from askance.core.secrets import redact


class ExitCode(IntEnum):
    DONE = 0
    GATE_NOT_PASSED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


def prepare_process() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A cancelled CI job gets its partial results, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logger = logging.getLogger("askance")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)


def run_command(name: str, flags: Mapping[str, Any]) -> NoReturn:
    """Calls the public function of that name with the flags that were given, and ends the process."""
    code = ExitCode.INCOMPLETE
    try:
        result = getattr(askance, name)(**{key: value for key, value in flags.items() if value is not None})
        if "out" in flags:
            code = print_summary(result, flags["out"], bool(flags.get("dry_run")))
        else:
            code = ExitCode.DONE if result is None else _list(result)
    except AskanceError as error:
        _say(f"Error: {error}", sys.stderr)
        code = ExitCode.BAD_INPUT if isinstance(error, InputError) else ExitCode.INCOMPLETE
    except KeyboardInterrupt:
        _say("Interrupted. Finished work is kept: run the same command to resume.", sys.stderr)
    except BaseException:  # Python's own code for a crash is 1, which here would read as the gate's verdict.
        _say(f"{traceback.format_exc()}Askance crashed. Finished work is kept.", sys.stderr)
    raise typer.Exit(code)


def print_summary(result: Any, out: Path, dry_run: bool) -> ExitCode:
    from askance.audits.bias.report.diff import diff_summary
    from askance.audits.bias.report.findings import summary
    from askance.audits.compare.report.page import compare_summary
    from askance.audits.persuasion.report.findings import persuasion_summary
    from askance.audits.rank.report.page import rank_summary
    from askance.audits.realism.report.page import realism_summary
    from askance.editing.contact_sheet import stimuli_summary
    from askance.reporting import spending

    if dry_run:
        _say(spending.dry_run_summary(result.spending), sys.stdout)
        return ExitCode.DONE
    for warning in result.warnings:
        _say(f"Warning: {warning}", sys.stderr)
    passed = True
    if isinstance(result, askance.BiasResult):
        lines, passed = [summary(result), *spending.spent(result.spending)], result.gate.verdict in (None, "pass")
    elif isinstance(result, askance.PersuasionResult):
        lines = [persuasion_summary(result), *spending.spent(result.spending)]
        passed = result.gate.verdict in (None, "pass")
    elif isinstance(result, askance.CompareResult):
        lines = [compare_summary(result), *spending.spent(result.spending)]
    elif isinstance(result, askance.RankResult):
        lines = [rank_summary(result), *spending.spent(result.spending)]
    elif isinstance(result, askance.StimuliResult):
        lines = [stimuli_summary(result), *spending.spent(result.spending), f"Manifest: {out / 'manifest.csv'}"]
    elif isinstance(result, askance.RealismResult):
        saved = [f"Calibration: {out / 'calibration.json'}"] if result.calibration else []
        lines = [realism_summary(result), *spending.spent(result.spending), *saved]
    else:
        lines = [diff_summary(result)]
    _say("\n".join([*lines, f"Report: {out / 'report.html'}"]), sys.stdout)
    return ExitCode.INCOMPLETE if not result.complete else ExitCode.DONE if passed else ExitCode.GATE_NOT_PASSED


def _list(table: Any) -> ExitCode:
    width = max(map(len, table["name"]))
    for (kind,), rows in table.group_by("kind", maintain_order=True):
        lines = [f"  {name:{width}}  {state}" for name, state in rows.select("name", "state").iter_rows()]
        _say("\n".join([kind.capitalize(), *lines]), sys.stdout)
    return ExitCode.DONE


def _say(text: str, stream: TextIO) -> None:
    with suppress(OSError):  # A closed pipe or a full disk must not change the exit code.
        print(redact(text), file=stream, flush=True)
