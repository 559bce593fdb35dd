"""`askance.persuade`."""

from askance.audits.persuasion.config import PersuadeConfig
from askance.audits.persuasion.report.page import REPORT
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.run import PersuasionJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("persuade", PersuasionJob, PersuasionResult, REPORT)


@takes(PersuadeConfig)
def persuade(config: PersuadeConfig) -> PersuasionResult:
    """Find how far edits to a photo can sway a model's choice, and whether a defence helps.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.persuade("listings", task="product", max_edits=8).lifts
    """
    return run_audit(AUDIT, config)
