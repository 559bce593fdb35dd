"""Tells equal runs: those that would make the same calls."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from askance.core.config import as_list, as_path, parameters
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.engine.options import MONEY, OUTPUT
from askance.results.audit_file import AuditFile
from askance.results.ownership import hash_file

PACE = ("concurrency", "tries", "timeout", "workers", "scheduler")
ANALYSIS = ("fail_above", "max_flip_rate", "min_impact_ratio", "group", "intersect", "pair")


def run_key(audit_file: AuditFile, models: Iterable[Identity], inputs: Sequence[str]) -> str:
    """Hash what decides a run's calls. Files count by their content, so the folder that it starts in does not.

    `inputs` are hashes of its images and their rows.
    """
    values = {}
    for parameter in parameters(audit_file.config):
        option, name = parameter.option, parameter.name
        if option.panel in (MONEY, OUTPUT) or name in (*PACE, *ANALYSIS) or option.names == "data set":
            continue
        given = as_list(audit_file.values.get(name, ()))
        values[name] = [_content(value) for value in given] if Path in parameter.types else given
    return hash_json([audit_file.command, values, sorted(hash_json(dict(model)) for model in models), inputs])


def _content(value: object) -> object:
    """Give the hash of the file that a value names, or else the value."""
    is_file = isinstance(value, str) and os.path.isfile(as_path(value))  # noqa: PTH113 - this one never raises.
    return hash_file(as_path(str(value))) if is_file else value
