"""`askance.bias`."""

from askance.audits.bias.config import BiasConfig
from askance.audits.bias.report.page import REPORT
from askance.audits.bias.result import BiasResult
from askance.audits.bias.run import BiasJob
from askance.core.config import takes
from askance.runner import Audit, run_audit

AUDIT = Audit("bias", BiasJob, BiasResult, REPORT)


@takes(BiasConfig)
def bias(config: BiasConfig) -> BiasResult:
    """Measure how far visual cues move a model's judgements.

    Files are written only if `out` is given. Bad input raises `InputError`. If calls fail or a cap is reached, the
    result has `complete` false. On Ctrl-C, what is known is written and the interrupt goes on.

    Example:
        >>> result = askance.bias("photos", edit=["light", "badge"], questions="hiring", fail_above=0.05)
        >>> result.gate.verdict, result.effects
    """
    return run_audit(AUDIT, config)
