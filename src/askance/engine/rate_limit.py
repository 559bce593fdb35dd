"""How many calls may be in flight, and when. It widens while calls succeed and halves at a rate limit."""

import random

from askance.core.errors import CallError, FatalProviderError

FIRST_WAIT, MAX_BACKOFF = 0.5, 60
MAX_WAIT = 600
THROTTLED_ROUNDS = 8


def backoff(failures: int) -> float:
    """Seconds to wait. The jitter keeps calls that failed together from coming back together."""
    return float(min(FIRST_WAIT * 2 ** min(failures - 1, 20), MAX_BACKOFF) * random.uniform(0.75, 1))


class AdaptiveConcurrency:
    def __init__(self, name: str, widest: int, skip_slow_start: bool = False) -> None:
        self._name, self._widest = name, widest
        # The first call goes alone, so a bad key costs one call and the budget sees one bill before it allows more.
        self._window = float(widest if skip_slow_start else 1)
        self._last_cut: float | None = None
        self._rounds = 0
        self.paused_until = 0.0

    @property
    def window(self) -> int:
        return int(self._window)

    def succeeded(self) -> None:
        self._window = min(self._window + (1 if self._last_cut is None else 1 / self._window), self._widest)
        self._rounds = 0

    def failed(self, error: CallError, started: float, now: float) -> None:
        if error.wait is not None and error.wait > MAX_WAIT:
            raise FatalProviderError(
                f"{self._name} asks for a wait of {error.wait / 60:,.0f} minutes ({error}). "
                "Run the same command after that to resume."
            )
        if not error.throttled:
            return
        # Calls that were in flight together are one piece of news about the limit.
        if self._last_cut is None or started >= self._last_cut:
            self._window, self._last_cut, self._rounds = max(self._window / 2, 1), now, self._rounds + 1
        if self._rounds >= THROTTLED_ROUNDS:
            raise FatalProviderError(
                f"{self._name} stays over its rate limit ({error}). Raise the limit, or run the same command later."
            )
        own_guess = backoff(self._rounds - 1) if self._rounds > 1 else 0
        self.paused_until = max(self.paused_until, now + (own_guess if error.wait is None else error.wait))
