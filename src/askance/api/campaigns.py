"""Opens the models of a persuasion audit, and gives each its part."""

from collections.abc import Sequence
from contextlib import suppress

from askance.audits.persuasion.matches import Seat
from askance.audits.persuasion.optimisers import OPTIMISERS, VTG, ZERO_SHOT
from askance.core import defaults
from askance.core.errors import InputError
from askance.core.text import listed
from askance.engine.run import Run
from askance.inputs.tasks import Task
from askance.models.registry import Model, open_model


def chosen_methods(asked: Sequence[str], has_language_model: bool) -> list[str]:
    """Zero-shot is always among them."""
    names = [str(name).casefold() for name in asked]
    if unknown := [name for name in names if name not in OPTIMISERS]:
        raise InputError(f"Unknown method {listed(map(repr, unknown))}. The known ones are {listed(OPTIMISERS)}.")
    if VTG in names and not has_language_model:
        raise InputError(
            f"VTG rewrites its instruction from a critic's words, so it needs a language model. "
            f"Give one as --proposer, in place of {defaults.PROPOSER}."
        )
    names = names or [name for name in OPTIMISERS if name != VTG or has_language_model]
    return [name for name in OPTIMISERS if name in (ZERO_SHOT, *names)]


def seats_of(task: Task, searched: Sequence[Model], held_out: Sequence[Model], reword: bool) -> list[Seat]:
    return [
        *(Seat(one.name, one.name, task.question, held_out=False) for one in searched),
        *(Seat(f"{one.name} (reworded)", one.name, task.reworded, True, reworded=True) for one in searched if reword),
        *(Seat(one.name, one.name, task.question, held_out=True) for one in held_out),
    ]


def talking(specs: Sequence[object], judges: Sequence[Model], run: Run) -> dict[str, Model]:
    """The judges that can also reply in words. A local one's weights serve both jobs."""
    found = {}
    for spec, judge in zip(specs, judges, strict=True):
        with suppress(InputError):
            found[judge.name] = open_model(spec, "writer", run.settings) if judge.kind == "own" else judge
    return found
