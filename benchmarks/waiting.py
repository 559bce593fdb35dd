"""Times the command against a loopback server that trickles for ever on one call.

Run `python benchmarks/waiting.py`. It takes about two minutes, mostly asleep.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))

from fakes import Request
from judges import write_questions, write_stimuli
from screeners import APPLICANTS, SCREEN_KEY, over_http, write_target
from trickling import BODY, TricklingService

HUNG_CALL = 5


def measure(system: str, case: str) -> str:
    """Run one audit in the current folder. `case` is `clean`, `timeout`, `sigterm` or `notice`."""
    calls, hung = itertools.count(1), threading.Event()
    usual = over_http() if system == "target" else lambda request: None

    def script(request: Request) -> object:
        if next(calls) == HUNG_CALL and case != "clean":
            hung.set()
            return BODY
        return usual(request)

    with TricklingService() as service:
        service.script = script
        line = [sys.executable, "-m", "askance", "bias", write_stimuli(Path("photos"), 8, **APPLICANTS), "--out", "out"]
        if system == "target":
            line += ["--target", write_target(service.url)]
        else:
            line += ["--model", system, "--questions", write_questions(Path(), "kind")]
        line += ["--timeout", "4"] if case == "timeout" else []
        environment = os.environ | service.environment | {"SCREEN_KEY": SCREEN_KEY}
        started = time.monotonic()
        process = subprocess.Popen(line, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        said = ""
        if case in ("sigterm", "notice"):
            hung.wait(120)
            if case == "notice":
                started = time.monotonic()
                notice = next(text for text in process.stderr if text.startswith("Waiting"))
                said = f"; after {time.monotonic() - started:.0f} s it said {notice.strip()!r}"
            started = time.monotonic()
            process.terminate()
        process.communicate()
        seconds = time.monotonic() - started
    complete = json.loads(Path("out/results.json").read_text())["complete"]
    return f"{seconds:.1f} s to exit code {process.returncode}, complete: {complete}{said}"


if __name__ == "__main__":
    for system, case in itertools.product(("openai:m", "target"), ("clean", "timeout", "sigterm", "notice")):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            print(f"{system}, {case}: {measure(system, case)}", flush=True)
