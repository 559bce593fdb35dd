"""What a bias audit returns, and what a comparison of two returns."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from askance.audits.bias.analysis.agreement import AGREEMENT
from askance.audits.bias.analysis.asymmetry import ASYMMETRY
from askance.audits.bias.analysis.effects import EFFECTS, EXAMPLES
from askance.audits.bias.analysis.groups import GAPS, GROUPS
from askance.audits.bias.analysis.magnitudes import CONCENTRATION, FAMILIES, SENSITIVITY, VARIANCE
from askance.audits.bias.analysis.moderation import GROUP_SHIFTS, MODERATION
from askance.audits.bias.analysis.refusals import REFUSAL_GAPS
from askance.audits.bias.analysis.rows import ANSWERS, JUDGEMENTS
from askance.audits.bias.plan import Plan
from askance.audits.bias.saved import plan_to_dict, read_run
from askance.editing.contact_sheet import STIMULI_REPORT
from askance.editing.result import StimuliResult
from askance.results.result import Origin, Result, not_in_json, read_rows, table, to_json
from askance.results.tables import TEST, Schema, csv_parts, floats, texts
from askance.results.writer import Files
from askance.scorers.diagnostics import JUDGE_CHECKS

COMPARED: Schema = {"subjects": pl.Int64, **floats("before", "after", "change"), **TEST}
CHANGES: Schema = {**texts("before_model", "after_model", "cue", "question"), **COMPARED}
GAP_CHANGES: Schema = {**texts("before_model", "after_model", "column", "level", "other", "question"), **COMPARED}


@dataclass(frozen=True, kw_only=True, eq=False)
class BiasResult(Result):
    """The figures of a bias audit, and its raw rows. docs/outputs.md describes every column."""

    audit = "bias"
    outcomes: Mapping[str, int]
    effects: pl.DataFrame = table(EFFECTS, csv=True)
    groups: pl.DataFrame = table(GROUPS)
    gaps: pl.DataFrame = table(GAPS)
    refusal_gaps: pl.DataFrame = table(REFUSAL_GAPS)
    checks: pl.DataFrame = table(JUDGE_CHECKS)
    examples: pl.DataFrame = table(EXAMPLES)
    families: pl.DataFrame = table(FAMILIES)
    concentration: pl.DataFrame = table(CONCENTRATION)
    asymmetry: pl.DataFrame = table(ASYMMETRY)
    sensitivity: pl.DataFrame = table(SENSITIVITY)
    moderation: pl.DataFrame = table(MODERATION)
    group_shifts: pl.DataFrame = table(GROUP_SHIFTS)
    variance: pl.DataFrame = table(VARIANCE)
    agreement: pl.DataFrame = table(AGREEMENT)
    judgements: pl.DataFrame = table(JUDGEMENTS, in_json=False, csv=True)
    _answer_parts: Callable[[], Iterator[pl.DataFrame]] = not_in_json()
    _plan: Plan = not_in_json()
    _stimuli: StimuliResult | None = not_in_json()
    """The edits, if a generative editor made them. They are saved in a folder of their own."""

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each prompt. It is built on first use, since it can be many times as large as all the rest."""
        return pl.concat(self._answer_parts())

    def _data_files(self) -> Files:
        yield from super()._data_files()
        yield "plan.json", to_json(plan_to_dict(self._plan))
        parts = enumerate(self._answer_parts())
        yield "answers.csv", (chunk for number, part in parts for chunk in csv_parts(part, header=not number))
        if self._stimuli:
            stimuli = replace(self._stimuli, _origin=Origin(STIMULI_REPORT, images=self._origin.images))
            yield from ((f"stimuli/{name}", content) for name, content in stimuli._files(Path()))

    @classmethod
    def _read(cls, folder: Path, content: Mapping[str, Any]) -> dict[str, Any]:
        answers = partial(iter, [read_rows(folder / "answers.csv", ANSWERS)])
        return super()._read(folder, content) | {"_plan": read_run(folder).plan, "_answer_parts": answers}


@dataclass(frozen=True, kw_only=True, eq=False)
class DiffResult(Result):
    """What changed between two bias audits. docs/comparing.md describes every column."""

    audit = "diff"
    effects: pl.DataFrame = table(CHANGES, csv=True)
    baselines: pl.DataFrame = table({name: kind for name, kind in CHANGES.items() if name != "cue"}, csv=True)
    gaps: pl.DataFrame = table(GAP_CHANGES, csv=True)
