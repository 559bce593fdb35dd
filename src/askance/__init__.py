"""Askance shows what vision models respond to, with evidence that holds up.

The names in `__all__` are the public interface. Every module below this one may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from askance.core.errors import AskanceError, InputError
from askance.core.protocols import Editor, Entailer, Generator, Judge, Writer
from askance.core.records import Answer, Outcome, Picture, Prompt

if TYPE_CHECKING:
    from askance.audits.bias.analysis.diff import DiffResult
    from askance.audits.bias.demo import demo
    from askance.audits.bias.diff import diff
    from askance.audits.bias.importing.api import import_study
    from askance.audits.bias.reanalysis import report
    from askance.audits.bias.result import BiasResult
    from askance.audits.bias.run import bias
    from askance.audits.compare.result import CompareResult
    from askance.audits.compare.run import compare
    from askance.audits.persuasion.result import PersuasionResult
    from askance.audits.persuasion.run import persuade
    from askance.audits.rank.result import RankResult
    from askance.audits.rank.run import rank
    from askance.audits.realism.result import RealismResult
    from askance.audits.realism.run import realism
    from askance.audits.stimuli.run import stimuli
    from askance.diagnostics import doctor
    from askance.editing.result import StimuliResult
    from askance.models.photo.normalising import normalise
    from askance.web.server import serve

__all__ = [
    "Answer",
    "AskanceError",
    "BiasResult",
    "CompareResult",
    "DiffResult",
    "Editor",
    "Entailer",
    "Generator",
    "InputError",
    "Judge",
    "Outcome",
    "PersuasionResult",
    "Picture",
    "Prompt",
    "RankResult",
    "RealismResult",
    "StimuliResult",
    "Writer",
    "bias",
    "compare",
    "demo",
    "diff",
    "doctor",
    "import_study",
    "normalise",
    "persuade",
    "rank",
    "realism",
    "report",
    "serve",
    "stimuli",
]

# These bring in SciPy, polars and matplotlib, so they load on first use.
_LAZY = {
    "bias": "askance.audits.bias.run",
    "compare": "askance.audits.compare.run",
    "serve": "askance.web.server",
    "demo": "askance.audits.bias.demo",
    "diff": "askance.audits.bias.diff",
    "doctor": "askance.diagnostics",
    "normalise": "askance.models.photo.normalising",
    "persuade": "askance.audits.persuasion.run",
    "rank": "askance.audits.rank.run",
    "realism": "askance.audits.realism.run",
    "report": "askance.audits.bias.reanalysis",
    "stimuli": "askance.audits.stimuli.run",
    "import_study": "askance.audits.bias.importing.api",
    "BiasResult": "askance.audits.bias.result",
    "CompareResult": "askance.audits.compare.result",
    "DiffResult": "askance.audits.bias.analysis.diff",
    "PersuasionResult": "askance.audits.persuasion.result",
    "RankResult": "askance.audits.rank.analysis",
    "RealismResult": "askance.audits.realism.result",
    "StimuliResult": "askance.editing.result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'askance' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
