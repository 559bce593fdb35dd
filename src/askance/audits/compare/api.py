"""`askance.compare`."""

from askance.audits.compare.config import CompareConfig
from askance.audits.compare.report.page import REPORT
from askance.audits.compare.result import CompareResult
from askance.audits.compare.run import CompareJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("compare", CompareJob, CompareResult, REPORT)


@takes(CompareConfig)
def compare(config: CompareConfig) -> CompareResult:
    """Compare text-to-image models on the same prompts, or folders of what they drew.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.compare(generator=["folder:old", "folder:new"]).differences
    """
    return run_audit(AUDIT, config)
