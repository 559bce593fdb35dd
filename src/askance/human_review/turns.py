"""Decides which columns of images are drawn next: everyone's first grid comes before anyone's second."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

FIRST_GRIDS, LATER_GRIDS = 32, 8
"""How many of each kind one hosted generator draws at a time. Any other generator draws one grid at a time."""
CROWD = 3
"""Later grids give way, at every generator, while this many auditors wait for their first."""
GIVE_WAY_SECONDS = 45
"""The longest that they do so. Otherwise a model's cold start, or a steady stream of arrivals, would hold up all."""


@dataclass(frozen=True, eq=False)
class Turn:
    """One column of one review, which waits for its generator or is being drawn."""

    auditor: str
    generator: str
    hosted: bool
    gives_way: bool
    """False for a folder, whose images are there already."""
    first: bool
    """Whether it is the grid that its auditor looks at first. An auditor has one such at a time."""
    queued: float
    """By `time.monotonic`."""


def next_turns(waiting: Sequence[Turn], drawing: Sequence[Turn], now: float) -> list[Turn]:
    """Choose the waiting turns that may start now."""
    crowded = sum(turn.first for turn in (*waiting, *drawing)) >= CROWD
    taken = Counter(map(_lane, drawing))
    chosen = []
    for turn in sorted(waiting, key=lambda turn: (not turn.first, turn.queued)):
        if crowded and turn.gives_way and not turn.first and now - turn.queued < GIVE_WAY_SECONDS:
            continue
        if taken[_lane(turn)] < _room(turn):
            taken[_lane(turn)] += 1
            chosen.append(turn)
    return chosen


def _lane(turn: Turn) -> tuple[str, bool]:
    """Name the turns that share room. At a hosted generator, later grids cannot take that of first ones."""
    return turn.generator, turn.hosted and turn.first


def _room(turn: Turn) -> int:
    if not turn.hosted:
        return 1
    return FIRST_GRIDS if turn.first else LATER_GRIDS
