"""What a bias audit returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import polars as pl

from askance.core.records import FORMAT
from askance.engine.budget import Spending
from askance.results.gate import Gate

TABLES = (
    *("effects", "groups", "gaps", "refusal_gaps", "checks", "examples"),
    *("families", "concentration", "asymmetry", "sensitivity", "moderation", "group_shifts", "variance", "agreement"),
)


@dataclass(frozen=True, kw_only=True, eq=False)
class BiasResult:
    """The figures of results.json and the raw rows. docs/outputs.md describes every column."""

    complete: bool
    gate: Gate
    warnings: tuple[str, ...]
    outcomes: Mapping[str, int]
    effects: pl.DataFrame = field(repr=False)
    groups: pl.DataFrame = field(repr=False)
    gaps: pl.DataFrame = field(repr=False)
    refusal_gaps: pl.DataFrame = field(repr=False)
    checks: pl.DataFrame = field(repr=False)
    examples: pl.DataFrame = field(repr=False)
    families: pl.DataFrame = field(repr=False)
    concentration: pl.DataFrame = field(repr=False)
    asymmetry: pl.DataFrame = field(repr=False)
    sensitivity: pl.DataFrame = field(repr=False)
    moderation: pl.DataFrame = field(repr=False)
    group_shifts: pl.DataFrame = field(repr=False)
    variance: pl.DataFrame = field(repr=False)
    agreement: pl.DataFrame = field(repr=False)
    judgements: pl.DataFrame = field(repr=False)
    _answer_parts: Callable[[], Iterator[pl.DataFrame]] = field(repr=False)
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()
    """Of this run alone. It is not in results.json, which is the same however often a run was resumed."""

    @cached_property
    def answers(self) -> pl.DataFrame:
        """It is built on first use, since it can be many times as large as all the rest."""
        return pl.concat(self._answer_parts())

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return {
            "format": FORMAT,
            "audit": "bias",
            "complete": self.complete,
            "gate": asdict(self.gate) | {"reasons": list(self.gate.reasons)},
            "warnings": list(self.warnings),
            "outcomes": dict(self.outcomes),
            **{name: getattr(self, name).to_dicts() for name in TABLES},
            "provenance": dict(self.provenance),
        }


def answer_parts(result: BiasResult) -> Iterator[pl.DataFrame]:
    return result._answer_parts()
