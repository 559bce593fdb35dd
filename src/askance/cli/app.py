"""The command line: built from the table of commands and their configs, with what each prints and its exit code."""

import gc
import inspect
import io
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import MISSING
from enum import IntEnum
from itertools import groupby
from pathlib import Path
from types import GenericAlias
from typing import TYPE_CHECKING, Annotated, Any, NoReturn, TextIO

import typer

from askance.commands import COMMANDS, MAIN_FLAGS, load_config, load_function
from askance.core.config import Parameter, parameters
from askance.core.errors import AskanceError, InputError
from askance.core.text import printable

if TYPE_CHECKING:
    from askance.results.result import Result

LINKS = {"manifest.csv": "Manifest", "calibration.json": "Calibration"}
EXIT_CODES = "Exit codes: 0 done, 1 the gate did not pass, 2 bad input, 3 incomplete. Run again to resume."
HELP_ALL = "--help-all"
METAVARS = {str: "TEXT", Path: "PATH", int: "N", float: "X", bool: " "}


class ExitCode(IntEnum):
    """How a command ended. An incomplete run outranks the gate."""

    DONE = 0
    GATE_NOT_PASSED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


class _LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from askance.core.progress import above_the_bar

        with above_the_bar():
            _say([record.getMessage()], sys.stderr)


def prepare_process() -> None:
    """Set up the streams, the signals and the log for a command."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # A cancelled CI job gets its partial results, just as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # OpenBLAS's idle threads spin for 2^28 cycles when it loads and after each product. 2^20 is long enough.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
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
    from askance.reporting.formats import dry_run_summary, spent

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


def main() -> None:
    """Run the command that the process's arguments name."""
    prepare_process()
    arguments = sys.argv[1:]
    build_app(arguments, show_all=HELP_ALL in arguments)(prog_name="askance")


def build_app(wanted: Collection[str] = COMMANDS, show_all: bool = False) -> typer.Typer:
    """Make the command line. Only the `wanted` commands get their flags, which keeps `askance --help` quick.

    The help lists only a command's main flags, unless `show_all` is true.
    """
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", HELP_ALL]},
    )
    app.callback()(_askance)
    app.command("run", epilog=EXIT_CODES)(_run)
    for name, command in COMMANDS.items():
        options = parameters(load_config(name)) if name in wanted else []
        options = [parameter for parameter in options if parameter.option.is_flag]
        notes = [EXIT_CODES] if command.is_audit else []
        hidden = set()
        if options and name in MAIN_FLAGS and not show_all:
            by_name = {parameter.name: parameter for parameter in options}
            main = [by_name.pop(flag) for flag in MAIN_FLAGS[name].split()]
            hidden = {parameter.name for parameter in by_name.values() if not parameter.positional}
            options = [*by_name.values(), *main]
            notes.insert(0, f"These are the main flags. For {len(hidden)} more: askance {name} {HELP_ALL}")
        flags = [_flag(name, parameter, hidden) for parameter in options]
        app.command(name, help=command.summary, epilog="\n\n".join(notes))(_callback(name, flags))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("askance"))
        raise typer.Exit


def _askance(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Shows what vision models respond to, with evidence that holds up."""


def _run(
    file: Annotated[Path, typer.Argument(help='A TOML file: `audit = "bias"`, and a key for each argument or flag.')],
    out: Annotated[Path | None, typer.Option(help="Folder for the outputs, in place of the file's.")] = None,
    workspace: Annotated[Path | None, typer.Option(help="Folder for stored answers, in place of the file's.")] = None,
    dry_run: Annotated[bool | None, typer.Option(help="Give the estimated cost, and spend nothing.")] = None,
    reuse: Annotated[
        bool | None, typer.Option("--reuse", help="Use the stored replies of a system that has no version.")
    ] = None,
) -> None:
    """Run any audit from a file, such as the audit.toml that every run writes."""
    with exit_on_errors():
        from askance.saved import read_audit

        _call(*read_audit(file, out=out, workspace=workspace, dry_run=dry_run, reuse=reuse))


def _callback(command: str, flags: Sequence[inspect.Parameter]) -> Callable[..., None]:
    """Make the function that Typer calls, with a signature that Typer reads the flags from."""

    def callback(**given: Any) -> None:
        with exit_on_errors():
            _call(command, {name: value for name, value in given.items() if value is not None})

    vars(callback)["__signature__"] = inspect.Signature(flags)
    return callback


def _flag(command: str, parameter: Parameter, hidden: Collection[str]) -> inspect.Parameter:
    """Describe an option as Typer expects it. A repeatable one that is not given is None, so its default applies."""
    option, argument = parameter.option, parameter.argument.replace(kind=inspect.Parameter.KEYWORD_ONLY)
    kind: Any = Path if Path in parameter.types and not option.names else parameter.plain_type
    metavar = option.metavar or METAVARS[kind]
    shown = option.shown_default or (f"askance-out/{command}" if parameter.name == "out" else None)
    if parameter.repeatable:
        kind = GenericAlias(list, kind)
        if parameter.default is not MISSING:
            shown, argument = shown or parameter.default, argument.replace(default=None)
    if parameter.positional:
        declared = typer.Argument(help=option.help, metavar=option.metavar, show_default=shown or True)
    else:
        # A switch that is off by default needs no --no- form.
        names = [parameter.flag] if parameter.default is False else []
        declared = typer.Option(
            *names,
            help=option.help + (" Repeatable." if parameter.repeatable else ""),
            metavar=metavar,
            show_default=shown or True,
            hidden=parameter.name in hidden,
            rich_help_panel=None if hidden else option.panel,  # The main flags alone are one short list.
        )
    return argument.replace(annotation=Annotated[kind | None, declared])


def _call(command: str, values: dict[str, Any]) -> NoReturn:
    """Call a command's public function, print what it gives, and end the process."""
    if command == "workspace":
        _manage_workspace(values)
    if not COMMANDS[command].is_audit:
        raise typer.Exit(print_table(_load(command)(**values)))
    config: Any = load_config(command)(**values)
    out = None if values.get("undo") else Path(values.setdefault("out", config.default_out(command)))
    raise typer.Exit(print_summary(_load(command)(**values), out, bool(values.get("dry_run"))))


def _load(command: str) -> Any:
    """Import a command's function, and spare the garbage collector the libraries' objects, which live to the end.

    That saves a quarter of the time to start and exit. The user's own code loads later, and is collected as usual.
    """
    gc.disable()
    try:
        return load_function(command)
    finally:
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], 100)  # A large audit's rows live long too, so fewer full sweeps.
        gc.enable()


def _manage_workspace(values: dict[str, Any]) -> NoReturn:
    """Run `askance workspace`, which lists what it would remove and then asks."""
    from askance.retention.api import manage_workspace
    from askance.retention.config import WorkspaceConfig

    config = WorkspaceConfig(**values)

    def confirm(table: Any) -> bool:
        print_table(table.drop("bytes"))
        with suppress(typer.Abort):
            if config.yes or (_at_a_terminal() and typer.confirm("Remove this for good?")):
                return True
        # A script must not take a listing for an erasure, so this is no success.
        raise InputError("Nothing was removed. Confirm it at a terminal, or add --yes.")

    table = manage_workspace(config, confirm)
    removed = table.filter(kind="removed")
    raise typer.Exit(print_table((removed.drop_nulls("count") if len(removed) else table).drop("bytes")))


def _at_a_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())
