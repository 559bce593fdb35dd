"""`askance.rank`."""

from askance.audits.rank.config import RankConfig
from askance.audits.rank.report.page import REPORT
from askance.audits.rank.result import RankResult
from askance.audits.rank.run import RankJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("rank", RankJob, RankResult, REPORT)


@takes(RankConfig)
def rank(config: RankConfig) -> RankResult:
    """Rank images by a judge's choices between pairs of them.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.rank("listings", task="product").utilities
    """
    return run_audit(AUDIT, config)
