"""One model's share of a result, arranged for reading."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from askance.audits.bias.gate import measured
from askance.audits.bias.result import BiasResult
from askance.core.records import SHAMS
from askance.gate.estimates import USUAL, ranked
from askance.gate.findings import BREACHES, PAST_LIMIT, Finding, Row, Unit, finding, shown_interval, stands_out
from askance.gate.texts import plain_measure
from askance.gate.within_subjects import WITH_NOISE
from askance.reporting.formats import is_significant

Record = dict[str, Any]
ERROR_MEASURES = ("error_gap", "error_rise")
NAMED = 3
"""Findings of each kind."""
NEGLIGIBLE = 0.005
"""An effect under this share of a question's range is no finding, however clearly it stands out from chance."""


class ModelView:
    """One model's rows of each table. A row's `ci_*` is its one interval, as the gate's estimate has it.

    A `private` view leaves out the groups of one subject, whose figures are that person's own answers.
    """

    def __init__(self, result: BiasResult, name: str, private: bool = False) -> None:
        self.name = name
        self.plan = result._plan.for_model(name)
        self.asked = {question.id: question for question in self.plan.questions}
        """Its questions by their ids. A target's are its scored outputs."""
        self.outputs = [question for question in self.asked if question not in self.plan.measures]
        """Those that are about no text."""
        self.measured = {question.id: measured(self.plan, question) for question in self.plan.questions}
        self.limits = result._limits
        self.negligible = min(NEGLIGIBLE, self.limits.fail_above or NEGLIGIBLE)
        self.estimates = ranked(result.estimates.filter(model=name).drop_nulls("value")).to_dicts()
        hidden = groups_of_one(self.plan.groups) if private else set()

        def is_hidden(row: Record, column: str | None) -> bool:
            return any((column, row.get(side)) in hidden for side in ("level", "other"))

        def rows(table: pl.DataFrame, size: str | None = None) -> list[Record]:
            listed = by_size(table.filter(model=name), size) if size else table.filter(model=name).to_dicts()
            kept = [row for row in listed if not is_hidden(row, row.get("column"))]
            for row in kept:
                if row.get("levels"):
                    row["levels"] = [level for level in row["levels"] if not is_hidden(level, row["column"])]
            return kept

        overall = pl.col("question").is_null()
        self.checks = rows(result.checks)[0]
        self.gate = next(iter(rows(result.gates)), None)
        self.flips = self._as_estimated(rows(result.flips, "rate"), "flips", "rate")
        self.words = rows(result.words)
        self.noise = {row["question"]: row for row in rows(result.noise)}
        self.impact = self._as_estimated(rows(result.impact), "impact", "ratio")
        # The errors of a level of one would follow from everyone's, less those of the other levels.
        has_one = (pl.col("n") == 1).any().over("question", "cue", "kind", "column")
        self.errors = rows(result.errors.filter(pl.col("model") == name).filter(pl.col("n") > 0, ~(has_one & private)))
        self.cues = self._as_estimated(rows(result.effects.filter(overall), "shift"), "shift", "shift")
        """Each cue over all questions."""
        cells = self._as_estimated(rows(result.effects.filter(~overall), "shift"), "shift", "shift")
        self.cells = sorted(cells, key=lambda row: not self.is_notable(row))
        """Each cue on each question."""
        interactions = rows(result.interactions, "shift")
        self.interactions = [_with_shown_interval(row, "shift") for row in interactions if row["subjects"] > private]
        self.groups = rows(result.groups)
        self.gaps = self._as_estimated(rows(result.gaps, "gap"), "gap", "gap")
        self.refusal_gaps = rows(result.refusal_gaps, "gap")
        self.examples = rows(result.examples)
        self.families = rows(result.families, "strength")
        self.concentration = rows(result.concentration)
        self.asymmetry = rows(result.asymmetry)
        self.questions = rows(result.sensitivity.filter(~overall), "absolute_shift")
        self.question_groups = rows(result.sensitivity.filter(overall), "absolute_shift")
        self.moderation = rows(result.moderation.sort("p_value", nulls_last=True, maintain_order=True))
        """The strongest evidence first."""
        self.group_shifts = rows(result.group_shifts)
        self.variance = rows(result.variance)

    def _as_estimated(self, rows: list[Record], measure: str, size: str) -> list[Record]:
        """Give each row the figure, the interval and the test of its estimate, so that no two parts disagree."""
        own = (row for row in self.estimates if plain_measure(row) == measure)
        plain = (row for row in own if not (row["variant"] or row["truth"]))
        estimates = {_key(row, row["case"]): row for row in plain}
        for row in rows:
            only = {"question": row["question"] or next(iter(self.asked))} if self.plan.pooled == 1 else {}
            if estimate := estimates.get(_key(row | only, row.get("cue") or f"by {row['column']}")):
                row["ci_low"], row["ci_high"] = shown_interval(estimate)
                row |= {size: estimate["value"], "subjects": estimate["subjects"], "estimate": estimate}
                row["reference_mean"] = estimate["before"]
            else:
                row.update(_with_shown_interval(row, size))
        return rows

    def finding(self, row: Row) -> Finding:
        """Word one of its estimates."""
        return finding(row, self.limits)

    def is_finding(self, row: Row) -> bool:
        """Tell whether an estimate is worth telling: it is past a limit, or is more than chance and not negligible."""
        if not row["by_default"]:  # Such as the flips of a fair judge whose preferences lie near one half.
            return row["status"] in BREACHES
        if row["status"] in PAST_LIMIT:
            return True
        if row["measure"] == "flips":
            return row["scope"] == "all" and row["variant"] != WITH_NOISE and stands_out(row)
        # The other sizes are above zero for any system, and a variant repeats its plain figure.
        if plain_measure(row) not in ("shift", "gap", "impact", *ERROR_MEASURES) or row["variant"]:
            return False
        return stands_out(row) and abs(row["value"] - row["parity"]) >= self.negligible

    @cached_property
    def telling(self) -> list[Row]:
        """The estimates that are findings, the worst first."""
        statuses = {status: place for place, status in enumerate(PAST_LIMIT)}
        rows = filter(self.is_finding, self.estimates)
        return sorted(rows, key=lambda row: statuses.get(row["status"], len(statuses)))

    @cached_property
    def told(self) -> list[Row]:
        """The first findings of each kind. One that repeats another, for a group or as a ratio, is left out."""
        chosen: list[Row] = []
        for row in self.telling:
            alike = [one for one in chosen if (self.cause(one), one["question"]) == (self.cause(row), row["question"])]
            # Two levels of one column may move in opposite ways, and then each is news.
            is_new = all(
                (one["measure"], one["column"]) == (row["measure"], row["column"]) and one["value"] * row["value"] < 0
                for one in alike
            )
            is_new |= row["measure"] in ERROR_MEASURES and all(one["truth"] != row["truth"] for one in alike)
            is_new |= row["measure"] in ("flips", "unanswered") and row["scope"] == "all"
            if is_new and sum(one["measure"] == row["measure"] for one in chosen) < NAMED:
                chosen.append(row)
        return chosen

    def cause(self, row: Row) -> str:
        """Name what an estimate is the effect of: its cue or, in a crossed design, its factor."""
        contrast = self.plan.design.named.get(row["case"]) if self.plan.design else None
        return contrast.factor if contrast else str(row["case"])

    def unit(self, question: str | None = None, measure: str = "shift") -> Unit:
        """Give the writer of a question's figures. Those over all questions are in points."""
        asked = self.asked.get(question or "")
        return Unit({"measure": measure, "worst": asked and asked.worst, "best": asked and asked.best})

    def axis(self, question: str) -> str:
        """Say what a chart of one question's shifts measures."""
        asked = self.asked[question]
        if asked.is_number:
            return f"Change ({asked.worst:g} is worst, {asked.best:g} best)"
        return f"Change in {self.measured[question].what}, in points"

    def notable(self, rows: Sequence[Record], size: str = "shift") -> list[Record]:
        """Keep the rows that stand out from chance, and are not negligible."""
        return [row for row in rows if self.is_notable(row, size)]

    def is_notable(self, row: Record, size: str = "shift") -> bool:
        """Tell whether a row stands out from chance, and is not negligible."""
        if "estimate" in row:
            return self.is_finding(row["estimate"])
        return "q_value" in row and is_significant(row) and abs(row[size]) >= self.negligible


def _with_shown_interval(row: Record, size: str) -> Record:
    """Give a row that the gate has no estimate for its one interval, by the gate's rule."""
    if row.get("reliable") is not False or row["ci_low"] is None:
        return row
    tested = {"adjusted_low": row["ci_low"], "adjusted_high": row["ci_high"]} if is_significant(row) else {}
    low, high = shown_interval(USUAL | row | tested | {"value": row[size], "parity": 0, "status": None})
    return row | {"ci_low": low, "ci_high": high}


def _key(row: Row, case: str) -> tuple[str | None, ...]:
    """Identify a figure. A ratio is always to the highest level, which only the estimates name."""
    is_gap = "gap" in row or row.get("measure") in ("gap", "text_gap")
    return case, row["question"], row.get("level"), row["other"] if is_gap else None


def groups_of_one(groups: Mapping[str, Mapping[str, str]]) -> set[tuple[str, str]]:
    """Find the column and the level of each group that has one subject."""
    sizes = Counter((column, level) for column, level_of in groups.items() for level in level_of.values())
    return {group for group, size in sizes.items() if size == 1}


def by_size(table: pl.DataFrame, size: str) -> list[Record]:
    """List a table's rows by the absolute value of a column, the largest first."""
    return table.sort(pl.col(size).abs(), descending=True, nulls_last=True, maintain_order=True).to_dicts()


def model_views(result: BiasResult, private: bool = False) -> list[ModelView]:
    """Give a view for each model. The page, the terminal and CI's files share them, since they take long to make."""
    # They refer to the result, so a table of weak keys would keep every result for ever.
    made: dict[bool, list[ModelView]] = vars(result).setdefault("_views", {})
    if private not in made:
        made[private] = [ModelView(result, name, private) for name in result.checks["model"]]
    return made[private]


def significant(rows: Sequence[Record]) -> list[Record]:
    """Keep the rows that stand out from chance."""
    return [row for row in rows if is_significant(row)]


def without_shams(rows: Sequence[Record]) -> list[Record]:
    """Leave out the rows of the placebos and the mark on the backdrop."""
    return [row for row in rows if row["cue"] not in SHAMS]
