"""`askance.stimuli`."""

from askance.audits.stimuli.config import StimuliConfig
from askance.audits.stimuli.run import StimuliJob
from askance.core.config import takes
from askance.editing.contact_sheet import STIMULI_REPORT
from askance.editing.result import StimuliResult
from askance.runner import Audit, run_audit

AUDIT = Audit("stimuli", StimuliJob, StimuliResult, STIMULI_REPORT)


@takes(StimuliConfig)
def stimuli(config: StimuliConfig) -> StimuliResult:
    """Make paired images for `askance.bias`: base faces or your own photos, and checked edits of them.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.stimuli("photos", edit="light", out="pairs").manifest
    """
    return run_audit(AUDIT, config)
