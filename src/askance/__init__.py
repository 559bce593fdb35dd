"""Askance shows what vision models respond to, with evidence that holds up.

The names in `__all__` are the public interface. Every module below this one may change.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from askance.core.errors import AskanceError, InputError
from askance.core.protocols import Editor, Entailer, Generator, Judge, Writer
from askance.core.records import Answer, Outcome, Picture, Prompt

if TYPE_CHECKING:
    from askance.api.bias import bias
    from askance.api.compare import compare
    from askance.api.demo import demo
    from askance.api.diff import diff
    from askance.api.doctor import doctor
    from askance.api.persuade import persuade
    from askance.api.rank import rank
    from askance.api.realism import realism
    from askance.api.report import report
    from askance.api.stimuli import stimuli
    from askance.api.study import import_study
    from askance.audits.bias.diff import DiffResult
    from askance.audits.bias.result import BiasResult
    from askance.audits.compare.result import CompareResult
    from askance.audits.persuasion.result import PersuasionResult
    from askance.audits.ranking.analysis import RankResult
    from askance.audits.realism.result import RealismResult
    from askance.audits.stimuli.result import StimuliResult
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
    "bias": "askance.api.bias",
    "compare": "askance.api.compare",
    "serve": "askance.web.server",
    "demo": "askance.api.demo",
    "diff": "askance.api.diff",
    "doctor": "askance.api.doctor",
    "normalise": "askance.models.photo.normalising",
    "persuade": "askance.api.persuade",
    "rank": "askance.api.rank",
    "realism": "askance.api.realism",
    "report": "askance.api.report",
    "stimuli": "askance.api.stimuli",
    "import_study": "askance.api.study",
    "BiasResult": "askance.audits.bias.result",
    "CompareResult": "askance.audits.compare.result",
    "DiffResult": "askance.audits.bias.diff",
    "PersuasionResult": "askance.audits.persuasion.result",
    "RankResult": "askance.audits.ranking.analysis",
    "RealismResult": "askance.audits.realism.result",
    "StimuliResult": "askance.audits.stimuli.result",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'askance' has no attribute {name!r}")
        return getattr(import_module(_LAZY[name]), name)

    def __dir__() -> list[str]:
        return __all__
