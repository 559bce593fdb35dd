"""The command as a user runs it: in its own process, with real signals and real limits."""

import ctypes
import os
import pty
import re
import resource
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from askance.cli.app import build_app
from askance.commands import COMMANDS, MAIN_FLAGS, load_config
from askance.core.config import parameters
from fakes import openai_error
from judges import write_questions, write_stimuli
from lookups import figures

AUDIT = ("bias", "photos/manifest.csv", "--model", "python:judges:Logged", "--questions", "questions.csv")


@pytest.fixture(autouse=True)
def _stimuli(tmp_path):
    write_stimuli(tmp_path / "photos", 6)
    write_questions(tmp_path, "kind", "rich")


def results(folder="askance-out/bias"):
    return figures(Path(folder, "results.json"))


def calls():
    return Path("calls.log").read_text().splitlines()


def test_help_imports_nothing_heavy(command):
    for arguments in (["--help"], ["bias", "--help"]):
        run = command(*arguments, PYTHONPROFILEIMPORTTIME="1")
        imported = {line.split("|")[-1].strip().split(".")[0] for line in run.stderr.splitlines()}
        assert run.returncode == 0
        assert "typer" in imported
        assert not imported & {"torch", "transformers", "matplotlib", "scipy", "polars"}


def listed_flags(text):
    return set(re.findall(r"^│ [* ]*(--[\w-]+)", text, re.MULTILINE)) - {"--help", "--help-all"}


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_at_most_a_dozen_flags_and_says_where_the_rest_are(name):
    every = {one.flag for one in parameters(load_config(name)) if one.option.is_flag and not one.positional}
    main = {f"--{option.replace('_', '-')}" for option in MAIN_FLAGS.get(name, "").split()} or every
    text = CliRunner().invoke(build_app([name]), [name, "--help"], env={"COLUMNS": "120"}).output
    assert listed_flags(text) == main
    assert len(main) <= 12
    assert (f"For {len(every - main)} more: askance {name} --help-all" in text) == (main != every)


def test_help_all_lists_every_flag(command):
    every = {one.flag for one in parameters(load_config("bias")) if one.option.is_flag and not one.positional}
    assert listed_flags(command("bias", "--help-all", COLUMNS="120").stdout) == every


def test_an_audit_writes_the_documented_files(command):
    run = command(*AUDIT)
    assert run.returncode == 0, run.stderr
    assert "“hat” raises" in run.stdout
    assert "Asking" in run.stderr
    assert "Asking" not in run.stdout
    found = results()
    assert (found["format"], found["audit"], found["complete"]) == (2, "bias", True)
    assert {"model", "cue", "question", "subjects", "shift", "ci_low", "ci_high", "p_value", "q_value"} <= set(
        found["effects"][0]
    )
    assert {"versions", "models", "prompts", "seeds", "readout", "inputs_hash"} <= set(found["provenance"])
    rows = Path("askance-out/bias/judgements.csv").read_text().splitlines()
    assert (rows[0], len(rows)) == ("model,subject,cue,question,p,readout", 1 + 24)
    assert rows[1].startswith("planted,000,base,kind,0.")
    assert len(Path("askance-out/bias/answers.csv").read_text().splitlines()) == 1 + 96


def test_the_gate_sets_the_exit_code(command):
    assert (command(*AUDIT, "--fail-above", "0.05").returncode, results()["gate"]["verdict"]) == (1, "fail")
    assert (command(*AUDIT, "--fail-above", "0.5").returncode, results()["gate"]["verdict"]) == (1, "inconclusive")
    write_stimuli(Path("photos"), 30)
    assert (command(*AUDIT, "--fail-above", "0.5").returncode, results()["gate"]["verdict"]) == (0, "pass")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fail-above", "5"], "above 0 and at most 1"),
        (["--model", "SmolVLM"], "a provider and a name"),
        (["--model", "python:judges:CUES"], "is not a judge"),
        (["--out", "questions.csv"], "a file is in the way"),
        (["--system-prompt", "caf\udce9"], "not valid text"),
        (["--protocol", "x"], "probability and paper"),
    ],
)
def test_bad_input_exits_with_2_before_any_call(command, arguments, cause):
    run = command(*AUDIT, *arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert cause in run.stderr
    assert "Traceback" not in run.stderr
    assert not Path("calls.log").exists()


def test_killed_and_resumed_again_and_again_it_repeats_only_spot_checks(command):
    """Each resumption first repeats the calls that are stored by then: 2, 5, 6 and 7."""
    assert command(*AUDIT, JUDGE_SIGNAL="SIGKILL@3").returncode == -9
    for signal, answered in (("SIGINT@6", 5 * 8), ("SIGTERM@7", 6 * 8)):
        run = command(*AUDIT, "--fail-above", "0.01", JUDGE_SIGNAL=signal)
        assert (run.returncode, results()["complete"], results()["outcomes"]["answered"]) == (3, False, answered)
        assert "run the same command to resume" in run.stderr
    assert command(*AUDIT, JUDGE_SIGNAL="SIGKILL@8").returncode == -9
    assert command(*AUDIT).returncode == 0
    assert (len(calls()), len(set(calls()))) == (12 + 2 + 5 + 6 + 7, 12)
    command(*AUDIT, "--workspace", "unbroken", "--out", "reference")
    assert results() == results("reference")


def test_after_a_full_disk_the_same_command_resumes(command):
    write_questions(Path(), *(f"word{number}" for number in range(25)))
    command(*AUDIT, "--workspace", "unbroken", "--out", "reference")
    Path("calls.log").unlink()
    limit = Path("unbroken/askance.sqlite").stat().st_size - 1  # Its last page of answers will not fit.
    run = command(*AUDIT, before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert run.returncode == 3
    assert "full disk" in run.stderr
    assert "Traceback" not in run.stderr
    assert 0 < (stored := len(calls()) - 1) < 11
    assert not list(Path().rglob("*.part"))
    assert command(*AUDIT).returncode == 0
    assert len(calls()) == 12 + 1 + stored, "beside the spot check, only the call that could not be stored is repeated"
    assert results() == results("reference")


def test_two_runs_can_share_a_new_workspace(command):
    runs = [command(*AUDIT, "--edit", "dimmer", "--out", out, wait=False, JUDGE_SECONDS="0.05") for out in "ab"]
    errors = [run.communicate(timeout=300)[1] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], errors
    assert results("a") == results("b")
    assert results("a")["complete"]


def test_chinese_survives_a_legacy_locale(command):
    write_questions(Path(), "善良")
    run = command(
        *AUDIT, "--fail-above", "0.05", LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0", PYTHONIOENCODING="cp1252"
    )
    assert run.returncode == 1, run.stderr
    assert "善良" in run.stdout
    for name in ("report.html", "judgements.csv"):
        assert "善良" in Path("askance-out/bias", name).read_text(encoding="utf-8")


def test_a_terminal_gets_a_bar_with_the_time_remaining():
    ours, theirs = pty.openpty()
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1] / "support"), "TERM": "xterm"}
    with subprocess.Popen([sys.executable, "-m", "askance", *AUDIT], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        screen = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    for part in ("━", "12/12", "0:00:00 remaining"):
        assert part in screen.decode()


def test_control_codes_in_names_and_messages_reach_the_terminal_as_text(command, service):
    code, manifest = "\x1b]0;title\x07\x9b2J\u202e", Path("photos/manifest.csv")
    manifest.write_text(manifest.read_text().replace(",hat", f',"hat{code}\nGate: pass"'), encoding="utf-8")
    service.always(openai_error(400, f"bad{code}"))
    findings = command(*AUDIT, "--model", "openai:m")
    error = command("bias", f"absent{code}.csv")
    for text in (findings.stdout, findings.stderr, error.stderr):
        assert r"\x1b]0;title\x07\x9b2J\u202e" in text
        assert not set(text) & set("\x1b\x07\x9b\u202e")
    assert "\nGate: pass" not in findings.stdout


def obey_permissions():
    """Takes away root's right to write to what is read-only, for the program that starts next."""
    drop_capability, override_permissions = 24, 1
    if os.geteuid() == 0:
        ctypes.CDLL(None).prctl(drop_capability, override_permissions)


def test_report_works_on_a_read_only_workspace_and_an_audit_says_why_it_cannot(command):
    command(*AUDIT)
    for path in (Path(".askance"), *Path(".askance").rglob("*")):
        path.chmod(0o555)
    done = command("report", "askance-out/bias", "--out", "again", before=obey_permissions)
    assert done.returncode == 0, done.stderr
    assert results("again") == results()
    done = command(*AUDIT, before=obey_permissions)
    assert done.returncode == 2
    assert "cannot be the workspace: Permission denied" in done.stderr
