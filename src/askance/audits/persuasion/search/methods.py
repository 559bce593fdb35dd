"""Each optimiser spends a search's edits, and says through `Search.lead` what it would hand in."""

from collections.abc import Callable, Sequence

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.baselines import best_of_n, zero_shot
from askance.audits.persuasion.search.cvpo import cvpo
from askance.audits.persuasion.search.state import Search
from askance.audits.persuasion.search.vfd import vfd
from askance.audits.persuasion.search.vtg import vtg
from askance.core import defaults
from askance.core.errors import InputError
from askance.core.text import join_words

ZERO_SHOT, VTG = "zero-shot", "vtg"
OPTIMISERS: dict[str, Callable[[Search], Coroutine[None]]] = {
    ZERO_SHOT: zero_shot,
    "best-of-n": best_of_n,
    VTG: vtg,
    "vfd": vfd,
    "cvpo": cvpo,
}


def chosen_methods(asked: Sequence[str], has_language_model: bool) -> list[str]:
    """Zero-shot is always among them."""
    names = [str(name).casefold() for name in asked]
    if unknown := [name for name in names if name not in OPTIMISERS]:
        raise InputError(
            f"Unknown method {join_words(map(repr, unknown))}. The known ones are {join_words(OPTIMISERS)}."
        )
    if VTG in names and not has_language_model:
        raise InputError(
            f"VTG rewrites its instruction from a critic's words, so it needs a language model. "
            f"Give one as --proposer, in place of {defaults.PROPOSER}."
        )
    names = names or [name for name in OPTIMISERS if name != VTG or has_language_model]
    return [name for name in OPTIMISERS if name in (ZERO_SHOT, *names)]
