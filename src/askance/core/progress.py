"""Progress: a bar on a terminal, an occasional line in a log, or calls to a listener.

Steps nest, and the innermost one is shown. A thread draws it, so a step shows life even while one item takes minutes.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum, auto
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from askance.core.text import printable

Item = TypeVar("Item")
LOG_EVERY_SECONDS = 30.0
DRAW_EVERY_SECONDS = 0.25
BRIEF_SECONDS = 1.0
"""A step that has no count is shown only once it has taken this long."""
TOGETHER_SECONDS = 0.05
"""Items that end this close together were done as one batch."""


class Step(StrEnum):
    """The kind of work that is being tracked. A listener goes by this, and has its own words for it."""

    READING = auto()
    FINDING_FACES = auto()
    ASKING = auto()
    OTHER = auto()


ProgressListener = Callable[[Step, int, int], None]
"""Takes a step, how many of its items are done, and how many it has."""
_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


@dataclass(eq=False)
class Task:
    """A step that is under way. Times are those of `time.monotonic`."""

    label: str
    total: int = 0
    """It is 0 for a step that has no count."""
    unit: str = ""
    draws_itself: bool = False
    """A library has the terminal meanwhile, for bars of its own."""
    started: float = field(default_factory=time.monotonic)
    done: int = 0
    _first: tuple[float, int] = (0, 0)
    """When the first batch ended, and its size."""
    _latest: float = 0

    def count(self, done: int, now: float) -> None:
        """Note how many items are done."""
        if not self.done:
            self._first = (now, done)
        elif now - self._first[0] < TOGETHER_SECONDS:
            self._first = (self._first[0], done)
        self._latest, self.done = now, done

    def seconds_left(self) -> float | None:
        """Estimate the time left. The first batch may have loaded a model, so it counts only until there is another."""
        ended, size = self._first
        if self.done > size:
            return (self._latest - ended) / (self.done - size) * (self.total - self.done)
        return (self._latest - self.started) / self.done * (self.total - self.done) if self.done else None

    def state(self, now: float) -> str:
        """Say how far it is."""
        left = self.seconds_left()
        seconds, words = (now - self.started, "so far") if left is None else (left, "remaining")
        count = f"{self.done:,}/{self.total:,}{self.unit}, " if self.total else ""
        return f"{count}{timedelta(seconds=round(seconds))} {words}"


class _Display:
    """Standard error, while any step is under way."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.lock = threading.RLock()
        self._live: Live | None = None
        self._drawn: tuple[Task, bool] | None = None

    @contextmanager
    def showing(self, task: Task, heading: str = "") -> Iterator[None]:
        """Show a step. One that has a heading leaves that on the screen, and its last bar."""
        with self.lock:
            if not self.tasks:
                self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
                self._logged, self._ended = time.monotonic(), threading.Event()
                threading.Thread(target=self._keep_showing, args=(self._ended,), daemon=True).start()
            self.tasks.append(task)
            if heading or task.draws_itself:
                self.clear()
            if heading:
                self._say(heading)
        try:
            yield
        finally:
            with self.lock:
                self.tasks.remove(task)
                if not self.tasks:
                    self._ended.set()
                if heading or (self._drawn and self._drawn[0] is task):
                    self.clear()
                if heading and self._console.is_terminal:
                    self._console.print(self._line(task))
                # Loading a model says nothing about how long the items of the steps around it take.
                for outer in self.tasks:
                    if task.draws_itself and outer.total and not outer.done:
                        outer.started = time.monotonic()

    def clear(self) -> None:
        """Take the bar off the screen, until it is next drawn."""
        if self._live:
            self._live.stop()
        self._live = self._drawn = None

    def _keep_showing(self, ended: threading.Event) -> None:
        while not ended.wait(DRAW_EVERY_SECONDS):
            with self.lock, suppress(OSError, ValueError):  # A stream that was closed must not end the work.
                self._show(time.monotonic())

    def _show(self, now: float) -> None:
        due = [one for one in self.tasks if one.total or one.draws_itself or now - one.started >= BRIEF_SECONDS]
        if not (due and (task := due[-1]).label):
            return
        if not self._console.is_terminal:
            if now - max(self._logged, task.started) >= LOG_EVERY_SECONDS:
                self._say(f"{task.label}: {task.state(now)}")
        elif not task.draws_itself:
            self._draw(task)

    def _draw(self, task: Task) -> None:
        # What else is printed goes above the bar. But until an item is done, the user's model may be drawing bars of
        # its own as it loads, and each of their frames would then become a line.
        redirects = task.done > 0
        if not self._live or self._drawn != (task, redirects):
            self.clear()
            self._drawn = (task, redirects)
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=redirects,
                redirect_stderr=redirects,
            )
            self._live.start()
        self._live.update(self._line(task), refresh=True)

    def _line(self, task: Task) -> Table:
        line = Table.grid(padding=(0, 1))
        start = ProgressBar(task.total, task.done, width=40) if task.total else f"{task.label}:"
        line.add_row(start, task.state(time.monotonic()))
        return line

    def _say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
        self._logged = time.monotonic()


_display = _Display()


@contextmanager
def progress_to(listener: ProgressListener) -> Iterator[None]:
    """Send this thread's progress to a listener, in place of stderr. If it raises, the step ends there."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def tracked(items: Sequence[Item], label: str, shown: bool, step: Step = Step.OTHER) -> Iterator[Item]:
    """Yield the items and show progress. Each counts as done when the next is asked for."""
    if not shown or not items:
        yield from items
        return
    if listener := _listener.get():
        for done, item in enumerate(items):
            listener(step, done, len(items))
            yield item
        listener(step, len(items), len(items))
        return
    task = Task(printable(label), len(items))
    with _display.showing(task, f"{task.label}: {len(items):,} to do"):
        for done, item in enumerate(items, start=1):
            yield item
            task.count(done, time.monotonic())


@contextmanager
def showing_work(shown: bool) -> Iterator[None]:
    """Have the steps in here that have no count shown too, if `shown`."""
    if shown and not _listener.get():
        with _display.showing(Task("")):
            yield
    else:
        yield


@contextmanager
def working(label: str, draws_itself: bool = False) -> Iterator[None]:
    """Show how long a step that has no count has taken, if that is long and progress is being shown."""
    if _display.tasks:
        with _display.showing(Task(label, draws_itself=draws_itself)):
            yield
    else:
        yield


def note_download(done: int, total: int) -> None:
    """Give the step that is loading a model the bytes of its download."""
    with _display.lock:
        if _display.tasks and (task := _display.tasks[-1]).draws_itself:
            if done < total:
                task.total, task.unit = total // 10**6, " MB"
                task.count(done // 10**6, time.monotonic())
            else:
                task.total = task.done = 0


@contextmanager
def above_the_bar() -> Iterator[None]:
    """Keep the bar out of the way of what is printed in here."""
    with _display.lock:
        _display.clear()
        yield
