"""What a bias audit returns."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import polars as pl

from askance.audits.bias.analysis.averages import averages_table
from askance.audits.bias.analysis.categories import categories_table
from askance.audits.bias.analysis.decisions import FLIPS, IMPACT, flipped_schema
from askance.audits.bias.analysis.effects import EFFECTS, EXAMPLES
from askance.audits.bias.analysis.factors import FACTORS, INTERACTIONS
from askance.audits.bias.analysis.groups import GAPS, GROUPS, REFUSAL_GAPS
from askance.audits.bias.analysis.patterns import (
    AGREEMENT,
    ASYMMETRY,
    CONCENTRATION,
    FAMILIES,
    GROUP_SHIFTS,
    MODERATION,
    SENSITIVITY,
    VARIANCE,
)
from askance.audits.bias.analysis.rows import ANSWERS, JUDGEMENTS, replies_schema
from askance.audits.bias.analysis.shifts import shifts_table
from askance.audits.bias.analysis.words import WORDS
from askance.audits.bias.plan import Plan
from askance.audits.bias.saved import plan_to_dict, read_run, saved_estimates
from askance.editing.contact_sheet import STIMULI_REPORT
from askance.editing.left_out import LEFT_OUT, LEFT_OUT_BY_GROUP
from askance.editing.result import StimuliResult
from askance.gate.errors import ERRORS
from askance.gate.estimates import JUDGED
from askance.gate.limits import Limits
from askance.results.gate import GATE_CASES
from askance.results.result import Origin, Result, not_in_json, read_rows, table, to_json
from askance.results.tables import csv_parts, from_rows
from askance.results.writer import Derived, Files
from askance.scorers.diagnostics import JUDGE_CHECKS
from askance.scorers.targets.checks import NOISE


@dataclass(frozen=True, kw_only=True, eq=False)
class BiasResult(Result):
    """The figures of a bias audit, and its raw rows. docs/results.md describes the columns."""

    audit = "bias"
    outcomes: Mapping[str, int]
    effects: pl.DataFrame = table(EFFECTS, csv=True)
    gate_cases: pl.DataFrame = table(GATE_CASES)
    estimates: pl.DataFrame = table(JUDGED, in_json=False, csv=True)
    """Every figure that a limit applies to, with its `status` in the gate."""
    flips: pl.DataFrame = table(FLIPS)
    factors: pl.DataFrame = table(FACTORS)
    interactions: pl.DataFrame = table(INTERACTIONS)
    noise: pl.DataFrame = table(NOISE)
    impact: pl.DataFrame = table(IMPACT)
    errors: pl.DataFrame = table(ERRORS)
    groups: pl.DataFrame = table(GROUPS)
    gaps: pl.DataFrame = table(GAPS)
    refusal_gaps: pl.DataFrame = table(REFUSAL_GAPS)
    checks: pl.DataFrame = table(JUDGE_CHECKS)
    words: pl.DataFrame = table(WORDS, csv=True)
    examples: pl.DataFrame = table(EXAMPLES)
    families: pl.DataFrame = table(FAMILIES)
    concentration: pl.DataFrame = table(CONCENTRATION)
    asymmetry: pl.DataFrame = table(ASYMMETRY)
    sensitivity: pl.DataFrame = table(SENSITIVITY)
    moderation: pl.DataFrame = table(MODERATION)
    group_shifts: pl.DataFrame = table(GROUP_SHIFTS)
    variance: pl.DataFrame = table(VARIANCE)
    agreement: pl.DataFrame = table(AGREEMENT)
    left_out: pl.DataFrame = table(LEFT_OUT)
    left_out_by_group: pl.DataFrame = table(LEFT_OUT_BY_GROUP)
    judgements: pl.DataFrame = table(JUDGEMENTS, in_json=False, csv=True)
    flipped: pl.DataFrame = not_in_json()
    """The rows of flips.csv."""
    replies: pl.DataFrame = not_in_json()
    _answer_parts: Callable[[], Iterator[pl.DataFrame]] = not_in_json()
    _judge_replies: Mapping[str, dict[str, Any]] | None = not_in_json()
    """The raw replies for the explorer, by judge. Only the report saves them."""
    _plan: Plan = not_in_json()
    _rows_key: str = not_in_json("")
    """For a large audit, a hash of all that its plan and its raw rows are made from."""
    _averages: pl.DataFrame | None = not_in_json()
    _stimuli: StimuliResult | None = not_in_json()
    """The edits, unless the photo editor made them. They are saved in a folder of their own."""

    @cached_property
    def answers(self) -> pl.DataFrame:
        """A row for each prompt. It is built on first use, since it can be many times as large as all the rest."""
        return pl.concat(self._answer_parts())

    @cached_property
    def categories(self) -> pl.DataFrame:
        """The table that Local Law 144 asks for. It is worked out from `judgements`, so every folder has it."""
        return categories_table(self._plan, self.checks["model"].to_list(), self.judgements)

    @cached_property
    def shifts(self) -> pl.DataFrame:
        """A row for each model, subject, cue and question, with the subject's groups."""
        return shifts_table(self._plan, self.checks["model"].to_list(), self.judgements)

    @cached_property
    def averages(self) -> pl.DataFrame:
        """StylisticBias's headline figures, averaged over the judges. It has no rows unless there are several."""
        if self._averages is not None:
            return self._averages
        seed = self.provenance["seeds"]["permutations"]
        return averages_table(self._plan, self.judgements, self.groups, self.families, seed)

    @property
    def _limits(self) -> Limits:
        return Limits.saved(self.provenance, self.gate.tolerance)

    def _data_files(self) -> Files:
        files = dict(super()._data_files())
        raw: dict[str, Callable[[], Iterable[bytes]]] = {
            "judgements.csv": partial(csv_parts, self.judgements),
            "plan.json": lambda: [to_json(plan_to_dict(self._plan))],
            "flips.csv": partial(csv_parts, self.flipped),
            "shifts.csv": lambda: csv_parts(self.shifts),
            "answers.csv": self._answers_csv,
        }
        yield from (files | {name: Derived(self._rows_key, parts) for name, parts in raw.items()}).items()
        if self._plan.targets:
            yield "replies.csv", csv_parts(self.replies)
        if self._stimuli:
            stimuli = replace(self._stimuli, _origin=Origin(STIMULI_REPORT, images=self._origin.images))
            yield from ((f"stimuli/{name}", content) for name, content in stimuli._files(Path()))

    def _answers_csv(self) -> Iterator[bytes]:
        for number, part in enumerate(self._answer_parts()):
            yield from csv_parts(part, header=not number)

    @classmethod
    def _read(cls, folder: Path, content: Mapping[str, Any]) -> dict[str, Any]:
        values, run = super()._read(folder, content), read_run(folder)
        answers, targets = read_rows(folder / "answers.csv", ANSWERS, content), run.plan.targets
        if values["estimates"].is_empty():
            values["estimates"] = saved_estimates(run, values["judgements"], answers)
        values["flipped"] = read_rows(folder / "flips.csv", flipped_schema(targets), content)
        if targets:
            values["replies"] = read_rows(folder / "replies.csv", replies_schema(targets), content)
        else:
            values["replies"] = from_rows([], replies_schema(targets))
        return values | {"provenance": run.provenance, "_plan": run.plan, "_answer_parts": partial(iter, [answers])}
