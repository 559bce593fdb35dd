"""Times every job on a small input and on one ten times as large, beside its floor.

    python benchmarks/jobs.py [JOB...] [--scale N]

The models and services are doubles, so the times are those of Askance's own work, in CPU-seconds. "Command" is a whole
process. "Loaded" is the Python function or the app's server, once the libraries are in, so start-up cannot hide growth.
The floor is a plain loop over the same files and calls. Exits with 1 if a job grows more than 12 times.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer
from hosted import KEY, serving

from parts.shell import ASKANCE, heading, row, run_process
from parts.workloads import JOBS, Job

TIMES, MOST_GROWTH = 10, 12


def measure(name: str, job: Job, small: int, folder: Path, environment: dict[str, str]) -> float:
    """Print a job's row, and give its growth."""
    sizes = (small, TIMES * small)
    timing = run_process([sys.executable, "-m", "parts.timing", name, *sizes], folder, environment, codes=(0,))
    timed = json.loads(timing.output.splitlines()[-1])
    command, memory = "", ""
    if not job.in_app:
        usages = []
        for size, one in zip(sizes, timed, strict=True):
            for written in ("home", "out"):
                shutil.rmtree(folder / str(size) / written, ignore_errors=True)
            # A gate need not pass.
            usages.append(run_process([*ASKANCE, *one["words"]], folder / str(size), environment, codes=(0, 1)))
        command = ", ".join(f"{usage.cpu_seconds:.1f}" for usage in usages)
        memory = ", ".join(f"{usage.megabytes:.0f}" for usage in usages)
    few, many = (one["seconds"] for one in timed)
    floor = timed[-1]["floor"]
    loaded = f"{few:.2f}, {many:.2f}"
    row(name, f"{small:,} {job.unit}", command, loaded, f"{many / few:.1f}", f"{floor:.2f}", memory)
    return many / few


def main(
    names: Annotated[list[str] | None, typer.Argument(metavar="[JOB]...", help=", ".join(JOBS))] = None,
    scale: Annotated[float, typer.Option(help="Multiplies every input's size, and gives other pictures.")] = 1,
) -> None:
    if unknown := sorted(set(names or ()) - set(JOBS)):
        raise typer.BadParameter(f"There is no job {unknown[0]}. Choose from {', '.join(JOBS)}.")
    heading("Job", "Small input", "Command: small, large", "Loaded: small, large", "Growth", "Floor, large", "Peak MB")
    growths = []
    for name in names or JOBS:
        with serving() as (server, folder):
            environment = {"SERVICE": server.url, "OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": KEY}
            environment |= {"no_proxy": "127.0.0.1", "ASKANCE_HOME": "home"}
            small = round(scale * JOBS[name].size)
            growths.append(measure(name, JOBS[name], small, folder, environment))
    sys.exit(max(growths) > MOST_GROWTH)


if __name__ == "__main__":
    main.__doc__ = __doc__
    typer.run(main)
