"""Each optimiser spends a search's edits, and says through `Search.lead` what it would hand in."""

from collections.abc import Callable

from askance.audits.persuasion.optimisers.baselines import best_of_n, zero_shot
from askance.audits.persuasion.optimisers.cvpo import cvpo
from askance.audits.persuasion.optimisers.vfd import vfd
from askance.audits.persuasion.optimisers.vtg import vtg
from askance.audits.persuasion.requests import Job
from askance.audits.persuasion.search import Search

ZERO_SHOT, VTG = "zero-shot", "vtg"
OPTIMISERS: dict[str, Callable[[Search], Job[None]]] = {
    ZERO_SHOT: zero_shot,
    "best-of-n": best_of_n,
    VTG: vtg,
    "vfd": vfd,
    "cvpo": cvpo,
}
