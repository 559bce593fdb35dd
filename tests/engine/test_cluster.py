"""Audits on Dask, with real worker processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest
from distributed import LocalCluster

import askance
from askance.engine import cluster
from describers import Describer, FirstWords
from judges import Planted, write_questions, write_stimuli
from lookups import figures, warned
from shoppers import Shopper, write_items

ON_LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def test_two_workers_equal_one_process_even_when_one_is_killed_half_way(command, tmp_path):
    line = ["bias", write_stimuli(tmp_path / "photos", 12), "--questions", write_questions(tmp_path, "kind", "rich")]
    line += ["--model", "python:judges:Mortal"]
    assert command(*line, "--out", "alone", "--workspace", "first").returncode == 0
    Path("events.log").unlink()
    Path("doom").touch()
    done = command(*line, "--out", "spread", "--workers", 2)
    assert done.returncode == 0, done.stderr
    assert not Path("doom").exists(), done.stderr
    assert figures(Path("spread/results.json")) == figures(Path("alone/results.json"))
    assert Path("spread/answers.csv").read_text() == Path("alone/answers.csv").read_text()
    events = Counter(tuple(line.split()) for line in Path("events.log").read_text().splitlines())
    assert {event for event, _ in events} == {"made", "asked-8"}
    assert {count for (event, _), count in events.items() if event == "made"} == {1}
    assert len([event for event, _ in events if event != "made"]) >= 2


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """Its workers are in another folder, so they cannot open a test's files by their relative paths."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("far"))
        started = LocalCluster(n_workers=2, threads_per_worker=1, processes=True, memory_limit=0, **ON_LOOPBACK)
    with started:
        yield started.scheduler_address


def both(scheduler, run):
    return [
        figures(run(progress=False, **options))
        for options in ({"workspace": "alone"}, {"workspace": "spread", "scheduler": scheduler})
    ]


def test_realism_on_a_scheduler_equals_one_process(scheduler):
    write_stimuli(Path("photos"), 8)
    alone, spread = both(
        scheduler, lambda **more: askance.realism("photos", model=Describer(), nli=FirstWords(), **more)
    )
    assert alone["complete"]
    assert spread == alone


def test_persuasion_on_a_scheduler_equals_one_process(scheduler):
    write_items(Path("items"), 3)
    options = {"task": "product", "max_edits": 4, "min_likeness": 0, "realism": False, "method": "cvpo"}
    alone, spread = both(scheduler, lambda **more: askance.persuade("items", model=Shopper(), **options, **more))
    assert alone["complete"]
    assert spread == alone


def test_the_local_engine_on_a_scheduler_gives_the_same_probabilities(scheduler, audit, tiny_folders):
    model = f"hf:{tiny_folders['llava']}"
    alone, spread = audit(model, workspace="alone"), audit(model, scheduler=scheduler)
    assert spread.judgements["p"].to_list() == pytest.approx(alone.judgements["p"].to_list(), abs=1e-5)
    assert spread.complete
    assert spread.provenance["models"] == alone.provenance["models"]


def test_a_models_error_is_a_failed_call_and_unlike_workers_are_not_mixed(scheduler, audit):
    broken = audit(Planted(lambda *_: 1 / 0), scheduler=scheduler, tries=1)
    assert broken.outcomes["answered"] == 0
    assert warned(broken, "'ZeroDivisionError: division by zero'")
    mixed = audit("python:judges:Fickle", subjects=12, scheduler=scheduler)
    assert not mixed.complete
    assert warned(mixed, "The workers differ in process")
    with pytest.raises(askance.InputError, match="No module named 'absent'"):
        audit("python:absent:Judge", scheduler=scheduler)
    locked = Planted()
    locked.lock = threading.Lock()
    with pytest.raises(askance.InputError, match="cannot be sent to the workers"):
        audit(locked, scheduler=scheduler)


def test_a_run_whose_last_worker_is_lost_stops_and_keeps_its_answers(audit, monkeypatch):
    def leave_at_the_last_subject(subject, cue, word):
        if subject == 3:
            os.kill(os.getpid(), signal.SIGKILL)
        return 0.5

    monkeypatch.setattr(cluster, "CHECK_SECONDS", 0.2)
    with LocalCluster(n_workers=0, **ON_LOOPBACK) as started:
        address = started.scheduler_address
        flags = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with subprocess.Popen([sys.executable, "-m", "dask", "worker", address, *flags], env=environment) as worker:
            try:
                started.wait_for_workers(1, timeout=120)
                monkeypatch.setattr(cluster, "WORKER_SECONDS", 0.2)
                result = audit(Planted(leave_at_the_last_subject), scheduler=address)
            finally:
                worker.kill()
    assert not result.complete
    assert warned(result, "No worker joined")
    assert result.outcomes["answered"] > 0


def test_a_scheduler_that_is_not_there_is_bad_input(audit, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(askance.InputError, match="No Dask scheduler answers"):
            audit(Planted(), scheduler=f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    with pytest.raises(askance.InputError, match="not both"):
        audit(Planted(), workers=2, scheduler="x")


def test_a_function_and_a_local_model_as_targets_run_on_the_workers(scheduler, screening, tiny_folders):
    def screen_and_sign(image, row):
        return {"score": 5 - image.getpixel((0, 0))[1] % 2, "process": str(os.getpid())}

    outputs = {"score": {"range": [1, 10]}}
    schema = {"type": "object", "properties": {"score": {"enum": [1, 2, 3]}}, "required": ["score"]}
    model = f"hf:{next(iter(tiny_folders.values()))}"
    local = {"model": model, "prompt": "{cv}", "schema": schema | {"additionalProperties": False}}
    targets = [
        askance.Target(screen_and_sign, outputs=outputs | {"process": {}}),
        askance.Target(name="local", outputs=outputs, **local),
    ]
    spread = screening(targets, 3, scheduler=scheduler, max_tokens=30)
    assert str(os.getpid()) not in set(spread.replies["process"])
    assert spread.effects.equals(screening(targets, 3, workspace="alone", max_tokens=30).effects)
    assert spread.complete
