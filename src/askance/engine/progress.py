"""Progress on stderr: a bar on a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from askance.core.text import printable

Item = TypeVar("Item")
LOG_EVERY_SECONDS = 30


def tracked(items: Sequence[Item], label: str, shown: bool) -> Iterator[Item]:
    """Yield the items and show progress. Each counts as done when the next is asked for."""
    if not shown or not items:
        yield from items
        return
    label, console = printable(label), Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    console.print(f"{label}: {len(items):,} to do")
    # The first item may download and load a model, which draws its own bars and would skew the estimate.
    yield items[0]
    started = logged = time.monotonic()
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}"))
    with Progress(*columns, console=Console(stderr=True), disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=len(items), completed=1)
        for done, item in enumerate(items[1:], start=2):
            yield item
            now = time.monotonic()
            remaining = f"{timedelta(seconds=round((now - started) / (done - 1) * (len(items) - done)))} remaining"
            bar.update(task, completed=done, description=remaining)
            if not console.is_terminal and now - logged >= LOG_EVERY_SECONDS:
                console.print(f"{label}: {done:,}/{len(items):,}, {remaining}")
                logged = now
