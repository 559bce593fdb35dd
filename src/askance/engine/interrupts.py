"""Puts off Ctrl-C and SIGTERM while paid calls are in flight."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferring_interrupts(notify: Callable[[int], None]) -> Iterator[None]:
    """Have the first Ctrl-C or SIGTERM call `notify` with its number. A second interrupts as usual."""
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) is signal.default_int_handler]
    if threading.current_thread() is not threading.main_thread():
        numbers = []

    def restore() -> None:
        for number in numbers:
            signal.signal(number, signal.default_int_handler)

    def handle(number: int, _frame: object) -> None:
        restore()
        notify(number)

    for number in numbers:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
