"""`askance.realism`."""

from askance.audits.realism.config import RealismConfig
from askance.audits.realism.report.page import REPORT
from askance.audits.realism.result import RealismResult
from askance.audits.realism.run import RealismJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("realism", RealismJob, RealismResult, REPORT)


@takes(RealismConfig)
def realism(config: RealismConfig) -> RealismResult:
    """Rank images from the least realistic to the most.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.realism("generated").images.head(10)
    """
    return run_audit(AUDIT, config)
