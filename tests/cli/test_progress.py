"""What a terminal and a log show of a long step."""

import sys
import threading

import pytest

from askance.core import progress
from askance.core.progress import Task, progress_to, showing_work, tracked, working
from askance.models.local.downloads import download_options
from serving import until


@pytest.fixture
def stderr(capsys, monkeypatch):
    """Makes every step count as long. Gives a function that waits for a text, and gives all that was printed."""
    for name in ("LOG_EVERY_SECONDS", "DRAW_EVERY_SECONDS", "BRIEF_SECONDS"):
        monkeypatch.setattr(progress, name, 0.01)
    printed = []

    def wait_for(text):
        until(lambda: printed.append(capsys.readouterr().err) or text in "".join(printed), seconds=20)
        return "".join(printed)

    return wait_for


def test_the_time_left_leaves_out_the_first_batch_once_there_is_another():
    task = Task("Asking", total=64, started=0)
    assert task.state(70) == "0/64, 0:01:10 so far"
    for done in range(1, 17):
        task.count(done, 100 + done / 1000)
    assert task.state(101) == "16/64, 0:05:00 remaining"
    for done in range(17, 33):
        task.count(done, 130 + done / 1000)
    assert task.state(131) == "32/64, 0:01:00 remaining"


def test_a_log_hears_of_a_step_while_one_item_hangs(stderr):
    for item in tracked("ab", "Asking", True):
        stderr("Asking: 0/2, 0:00:00 so far" if item == "a" else "Asking: 1/2, 0:00:0")
    assert "\x1b" not in stderr("Asking: 2 to do\n")


def test_a_log_gets_one_line_for_a_quick_step_and_none_for_one_without_a_count(capsys):
    with showing_work(True), working("Analysing"):
        assert list(tracked(range(1000), "Asking", True)) == list(range(1000))
    assert capsys.readouterr().err == "Asking: 1,000 to do\n"


def test_a_log_gets_the_size_and_the_time_left_of_a_download(stderr):
    bar = download_options()["tqdm_class"]
    with showing_work(True), working("Loading", draws_itself=True), bar(total=9e8, unit="B", mininterval=0) as one:
        one.update(3e8)
        assert "\r" not in stderr("Loading: 300/900 MB, 0:00:0")


def test_a_terminal_shows_a_step_without_a_count_and_gets_its_streams_back(stderr, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    streams = sys.stdout, sys.stderr
    with pytest.raises(KeyboardInterrupt), showing_work(True):
        with working("Analysing"):
            stderr("Analysing: 0:00:00 so far")
        for item in tracked("ab", "Asking", True):
            if item == "b":
                stderr("1/2")
                raise KeyboardInterrupt
    assert (sys.stdout, sys.stderr) == streams
    printed = stderr("")
    assert printed.count("\x1b[?25l") == printed.count("\x1b[?25h") > 0, "the cursor is shown again"


@pytest.mark.parametrize("has_listener", [False, True])
def test_nothing_is_shown_without_progress_or_with_a_listener(stderr, has_listener):
    with progress_to(print if has_listener else None), showing_work(has_listener), working("Analysing"):
        threading.Event().wait(0.1)
    assert stderr("") == ""
