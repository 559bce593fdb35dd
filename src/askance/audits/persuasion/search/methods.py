"""Each optimiser spends a search's edits, and says through `Search.lead` what it would hand in."""

from collections.abc import Callable

from askance.audits.persuasion.operations import Coroutine
from askance.audits.persuasion.search.baselines import best_of_n, zero_shot
from askance.audits.persuasion.search.cvpo import cvpo
from askance.audits.persuasion.search.state import Search
from askance.audits.persuasion.search.vfd import vfd
from askance.audits.persuasion.search.vtg import vtg

ZERO_SHOT, VTG = "zero-shot", "vtg"
OPTIMISERS: dict[str, Callable[[Search], Coroutine[None]]] = {
    ZERO_SHOT: zero_shot,
    "best-of-n": best_of_n,
    VTG: vtg,
    "vfd": vfd,
    "cvpo": cvpo,
}
