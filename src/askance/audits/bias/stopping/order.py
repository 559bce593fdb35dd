"""The order in which `--stop-early` takes subjects, and which stimuli a point in that order covers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from askance.audits.bias.plan import Plan
from askance.core.hashing import hash_json
from askance.stats.arrays import Ints
from askance.stats.sequences import balanced_order

FIRST_LOOK = 20
MAX_CELLS = 24
"""With more, the first looks could not hold each in its share, and the bounds would widen to allow for that."""

Reach = Mapping[str, int]
"""For the base and each cue, how far down the order of all subjects it is asked about."""


def subject_cells(plan: Plan) -> dict[str, int]:
    """Give each subject's cell: the crossing of the group columns, but for any that would make too many."""
    crossed: list[tuple[str, ...]] = [()] * len(plan.subjects)
    for level_of in plan.groups.values():
        finer = [(*cell, level_of.get(subject, "")) for subject, cell in zip(plan.subjects, crossed, strict=True)]
        if len(set(finer)) <= MAX_CELLS:
            crossed = finer
    names = sorted(set(crossed))
    return {subject: names.index(cell) for subject, cell in zip(plan.subjects, crossed, strict=True)}


def subject_order(plan: Plan, seed: int) -> list[str]:
    """List the subjects at random within their cells, with each cell spread evenly over the list."""
    cells: Ints = np.array(list(subject_cells(plan).values()))
    ranks = np.array([hash_json([seed, subject]) for subject in plan.subjects])
    return [plan.subjects[row] for row in balanced_order(cells, ranks)]


def places_within(plan: Plan, seed: int, reach: Reach) -> list[int]:
    """List the places of the stimuli that are asked about, in the order of their subjects."""
    turn = {subject: number for number, subject in enumerate(subject_order(plan, seed))}
    places = [place for place, one in enumerate(plan.stimuli) if turn[one.subject] < reach.get(one.cue, 0)]
    return sorted(places, key=lambda place: turn[plan.stimuli[place].subject])


def cut_short_by(plan: Plan, provenance: Mapping[str, Any], model: str) -> str | None:
    """Name the flag, if any, that left some of a run's subjects unasked because of a model's answers."""
    records = [(provenance.get("sampling") or {}).get(model)]
    records.append((provenance.get("numbers") or {}).get(model, {}).get("sampling"))
    for record in filter(None, records):
        if min((record.get("reach") or {}).values(), default=len(plan.subjects)) < len(plan.subjects):
            return "--stop-early"
        if any(count < len(plan.stimuli_of(cue)) for cue, count in (record["subjects"] or {}).items()):
            return "--precision"
    return None
