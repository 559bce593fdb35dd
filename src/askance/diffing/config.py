"""The options of `askance diff`. They are declared below the audits, whose comparisons read them."""

from askance.results.diff_config import DiffConfig

__all__ = ["DiffConfig"]
