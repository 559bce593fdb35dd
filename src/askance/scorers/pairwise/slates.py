"""A slate: several items shown together, as on a page of results, with each in every position once."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import TypeVar

import numpy as np

from askance.core.records import Prompt
from askance.stats.arrays import Floats

Member = TypeVar("Member")
LISTING_COLUMNS = ("title", "price")
MAX_FOR_LOCAL, MAX_FOR_HOSTED = 9, 20
"""A local model answers with one digit, and a service lists at most 20 log-probabilities."""
TIE = 1e-6
"""A difference in shares that is this small is rounding, not a preference."""


@dataclass(frozen=True, eq=False)
class Placing:
    """How the first member of a slate fared. Its figures are NaN where the judge gave no clear answer."""

    shares: Floats
    """The chance of being chosen, by showing and member. Showing k has member m in position m + k, round the end."""
    rank: float
    """From 1, the best. Members that tie share their ranks."""

    @classmethod
    def of_shares(cls, shares: Floats) -> "Placing":
        """Rank the members by their mean chance over the showings."""
        return cls(shares, _rank(shares.mean(axis=0), TIE))

    @classmethod
    def of_scores(cls, scores: Floats) -> "Placing":
        """Rank the members by their scores. The highest comes first in every showing, and a tie is shared."""
        best = scores == scores.max()
        shares = np.full(len(scores), np.nan) if np.isnan(scores).any() else best / best.sum()
        return cls(np.broadcast_to(shares, (len(scores), len(scores))), _rank(scores, 0))


def _rank(standing: Floats, tie: float) -> float:
    if np.isnan(standing).any():
        return np.nan
    gaps = standing[1:] - standing[0]
    return float(1 + np.sum(gaps > tie) + np.sum(np.abs(gaps) <= tie) / 2)


def rotated(members: Sequence[Member], steps: int) -> tuple[Member, ...]:
    """Move every member that many positions on, round the end."""
    return (*members[-steps:], *members[:-steps])


def slate_prompt(question: str, listings: Sequence[Mapping[str, str]], *, local: bool, system: str = "") -> Prompt:
    """Word the choice among several images. `listings` has the cells to show with each, and may hold empty ones."""
    numbers = tuple(str(place + 1) for place in range(len(listings)))
    # As JSON, a seller's title cannot pass for another line of the prompt.
    lines = [
        f"Image {number}: {json.dumps(dict(cells), ensure_ascii=False)}"
        for number, cells in zip(numbers, listings, strict=True)
        if cells
    ]
    if local:
        lines.append(f"{question} Reply with the image's number, from 1 to {len(listings)}.")
        return Prompt(text="\n".join(lines), labels=numbers, system=system, prefill="Image ")
    labels, options = tuple(ascii_lowercase[: len(listings)]), tuple(f"image {number}" for number in numbers)
    lines += [f"{question} Reply with the letter.", "Choices:"]
    lines += [f"({label}) {option}" for label, option in zip(labels, options, strict=True)]
    return Prompt(text="\n".join(lines), labels=labels, options=options, system=system)
