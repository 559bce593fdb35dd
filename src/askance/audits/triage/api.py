"""`askance.triage`."""

from dataclasses import replace

from askance.audits.triage.config import TriageConfig
from askance.audits.triage.report.page import REPORT
from askance.audits.triage.result import TriageResult
from askance.audits.triage.run import TriageJob
from askance.audits.triage.undo import UndoJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("triage", TriageJob, TriageResult, REPORT)


@takes(TriageConfig)
def triage(config: TriageConfig) -> TriageResult:
    """Sort a folder so that corrupt, blank, duplicate, blurred and weird images come first.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.triage("generated", ask="Is there a watermark?").images.head(10)
    """
    if config.undo:  # It has no outputs, so the report of the run that moved the files stays.
        return run_audit(replace(AUDIT, job=UndoJob), replace(config, out=None))
    return run_audit(AUDIT, config)
