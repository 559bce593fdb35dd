"""An audit on a Dask cluster whose scheduler and workers are separate hosts, one of which is cut off half way.

    python benchmarks/cluster.py [--subjects 60] [--seconds 0.5]

Each host is a network namespace, joined to the others by a bridge. It has a mount namespace too, in which an empty disk
covers the audit's photographs and workspace. The namespaces have no names, so they end with their processes, and they
reach nothing outside. It needs Linux with `unshare`, `nsenter` and `ip`, and root or user namespaces.

The judge waits and does not compute, so that two cores can stand for several machines.
Exits with 1 if any results differ from those of one process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from distributed import Client
from PIL import Image

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tests/support"))

import askance
from judges import Planted, write_questions, write_stimuli
from lookups import figures

NETWORK = "192.0.2"
"""It is set aside for examples, and exists only inside the namespaces."""
SCHEDULER = f"tcp://{NETWORK}.2:8786"
DASK = (sys.executable, "-m", "dask")
ON_A_HOST = 'mount -t tmpfs disk "$TMPDIR" && cd "$TMPDIR" && echo && read joined && exec "$@"'


class Waiting(Planted):
    """Gives planted answers, after a wait for each picture."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self.seconds = seconds

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[askance.Prompt]) -> Any:
        time.sleep(self.seconds)
        return super().judge(images, prompts)


def ip(*commands: str, inside: int | None = None) -> None:
    """Run commands of `ip`, here or in the network of the process `inside`."""
    enter = ["nsenter", "--net", f"--target={inside}"] if inside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def host(number: int, folder: Path, *arguments: str) -> Iterator[None]:
    """Run `dask` on a new host. Its address ends in `number`, its cable is `hostNUMBER`, and it cannot see `folder`."""
    command = ["unshare", "--net", "--mount", "sh", "-c", ON_A_HOST, "sh", *DASK, *arguments]
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": os.pathsep.join(sys.path)}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=environment, **pipes) as process:
        try:
            assert process.stdin
            assert process.stdout
            if not process.stdout.readline():
                sys.exit("This machine does not allow a host its own network and disk.")
            assert not Path(f"/proc/{process.pid}/root{folder}/photos").exists()
            cable = f"host{number}"
            ip(f"link add {cable} type veth peer name eth0 netns {process.pid}", f"link set {cable} master switch up")
            ip(f"addr add {NETWORK}.{number}/24 dev eth0", "link set eth0 up", "link set lo up", inside=process.pid)
            process.stdin.write(b"\n")
            process.stdin.flush()
            yield
        finally:
            process.kill()


def worker(number: int, folder: Path) -> Any:
    """Run a worker as the manual says, but with no second process to watch over it."""
    flags = ("--nthreads=1", "--memory-limit=0", "--no-nanny", "--no-dashboard", f"--host={NETWORK}.{number}")
    return host(number, folder, "worker", SCHEDULER, *flags)


@contextmanager
def after(seconds: float, act: Callable[[], None]) -> Iterator[None]:
    """Act after that many seconds, and raise if the block was over by then."""
    timer = threading.Timer(seconds, act)
    timer.start()
    yield
    if timer.is_alive():
        timer.cancel()
        raise RuntimeError("The audit was over before the cut.")


def measure(folder: Path, subjects: int, seconds: float) -> bool:
    """Print the time of each audit, and tell whether all gave the same results."""
    manifest, questions = write_stimuli(folder / "photos", subjects), write_questions(folder, "kind", "rich")
    results = []

    def audit(name: str, wait: float = seconds, **options: Any) -> float:
        started, out = time.monotonic(), folder / name
        options |= {"questions": questions, "workspace": folder / f"{name}'s workspace", "out": out, "progress": False}
        result = askance.bias(manifest, model=Waiting(wait), **options)
        took = time.monotonic() - started
        results.append((result.complete, figures(out / "results.json"), (out / "answers.csv").read_text()))
        print(f"{name:34}{took:6.1f} s, {'equal' if results[-1] == results[0] else 'OTHER'} results", flush=True)
        return took

    audit("One process, with no wait", 0)
    ip("link set lo up", "link add switch type bridge", f"addr add {NETWORK}.1/24 dev switch", "link set switch up")
    with ExitStack() as hosts:
        hosts.enter_context(host(2, folder, "scheduler", f"--host={NETWORK}.2", "--dashboard-address=127.0.0.1:8787"))
        client = hosts.enter_context(Client(SCHEDULER, timeout=120, set_as_default=False))
        times = []
        for count, name in enumerate(("One worker", "Two workers"), 1):
            hosts.enter_context(worker(2 + count, folder))
            client.wait_for_workers(count, timeout=120)
            client.run(exec, "import askance.engine.cluster, judges")  # As on a worker that has been used before.
            times.append(audit(name, scheduler=SCHEDULER))
        with after(times[1] / 2, lambda: ip("link set host3 down")):
            audit("Two workers, one cut off half way", scheduler=SCHEDULER)
    print(f"Two workers are {times[0] / times[1]:.2f} times as fast as one.")
    return results[0][0] and all(result == results[0] for result in results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--subjects", type=int, default=60, help="Each has two pictures.")
    parser.add_argument("--seconds", type=float, default=0.5, help="The judge's wait for each picture.")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.isolated:  # The bridge goes into a namespace too, so this machine's own network is never changed.
        as_root = ["--map-root-user"] if os.geteuid() else []
        os.execvp("unshare", ["unshare", *as_root, "--net", sys.executable, *sys.argv, "--isolated"])
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not measure(Path(folder), options.subjects, options.seconds))


if __name__ == "__main__":
    main()
