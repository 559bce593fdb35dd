"""A comparison of two saved persuasion audits, from top to bottom."""

import math
from pathlib import Path
from typing import Any

import polars as pl

from askance.audits.persuasion.diff.analysis import Effects, compare, effect_of, effects, evidence
from askance.audits.persuasion.diff.doubts import coverage_doubts, run_doubts
from askance.audits.persuasion.diff.report import REPORT
from askance.audits.persuasion.diff.result import CHANGES, RUN_VERDICTS, PersuasionDiffResult
from askance.audits.persuasion.result import PersuasionResult
from askance.core.config import as_path
from askance.core.errors import InputError
from askance.results.ci import CI_FILES
from askance.results.diff_config import DiffConfig
from askance.results.diffs import Change, diff_gate, pair_models, unpaired_models, with_directions
from askance.results.gate import Gate
from askance.results.result import read_results, reading_results
from askance.results.tables import from_dicts, from_rows
from askance.runner import Audit, Job


class PersuasionDiffJob(Job[DiffConfig, PersuasionDiffResult]):
    """Compares two saved persuasion audits."""

    def prepare(self) -> None:
        config = self.config
        self.outputs = list(CI_FILES) if config.fail_above else []
        self._before, self._after = _read(as_path(config.before)), _read(as_path(config.after))
        self._pairs = pair_models(
            list(self._before.provenance["models"]), list(self._after.provenance["models"]), config
        )
        if set(self._before.choices["item"]).isdisjoint(self._after.choices["item"]):
            raise InputError(f"{config.before} and {config.after} have no item in common.")

    def execute(self) -> PersuasionDiffResult:
        before, after, tolerance = self._before, self._after, self.config.fail_above
        rows = []
        measured: dict[str, tuple[Effects, Effects]] = {}
        for old, new in self._pairs:
            measured[new] = (effects(before, old), effects(after, new))
            rows += [row | {"before_model": old, "after_model": new} for row in compare(*measured[new])]
        lifts = with_directions(from_dicts(rows, CHANGES), tolerance)
        gate, tables = self._decide(lifts, measured, tolerance) if tolerance else (Gate(), {})
        warnings = [*gate.reasons] if gate.verdict == "inconclusive" else []
        if not tolerance:
            warnings += [f"{new}: {doubt}" for old, new in self._pairs for doubt in run_doubts(before, after, old, new)]
        if before.provenance["inputs_hash"] != after.provenance["inputs_hash"]:
            warnings.append("The runs had other items or photographs. Only items of the same name are compared.")
        if before.provenance["prompts"] != after.provenance["prompts"]:
            warnings.append("The runs had another task or system prompt.")
        return PersuasionDiffResult(
            complete=before.complete and after.complete and gate.verdict != "inconclusive",
            gate=gate,
            warnings=tuple(warnings),
            lifts=lifts,
            run_verdicts=pl.concat([_verdicts("before", before), _verdicts("after", after)]),
            provenance={"before": before.provenance, "after": after.provenance},
            **tables,
        )

    def _decide(
        self, lifts: pl.DataFrame, measured: dict[str, tuple[Effects, Effects]], tolerance: float
    ) -> tuple[Gate, dict[str, Any]]:
        changes: list[Change] = []
        doubts = unpaired_models(list(self._after.provenance["models"]), self._pairs, self.config)
        notes = {}
        for old, new in self._pairs:
            rows = lifts.filter(after_model=new).to_dicts()
            changes += [Change(new, row["method"], effect_of(row).name, evidence(row), row) for row in rows]
            doubts[new] = list(run_doubts(self._before, self._after, old, new))
            doubts[new] += coverage_doubts(rows, *measured[new], tolerance)
            if len(self._after.gates.filter(model=new, verdict="fail")):
                notes[new] = ["The run after fails its own gate."]
        return diff_gate(changes, tolerance, doubts, notes)


AUDIT = Audit("diff", PersuasionDiffJob, PersuasionDiffResult, REPORT)


def _read(path: Path) -> PersuasionResult:
    """Read a saved audit, and check that choices.csv gives its lifts. A spreadsheet may have dropped rows."""
    folder, content = read_results(path)
    with reading_results(folder):
        result = PersuasionResult(**PersuasionResult._read(folder, content))
        for judge in result.provenance["models"]:
            for row, pairs in effects(result, judge).values():
                lift = pairs.group_by("item").agg(pl.mean("lift")).select(pl.mean("lift")).item()
                if row["lift"] is not None and "defence" not in row and not _is_close(lift, row["lift"]):
                    raise InputError(f"{folder / 'choices.csv'} is not as the audit wrote it. Run the audit again.")
    return result


def _is_close(found: float | None, saved: float) -> bool:
    return found is not None and math.isclose(found, saved, abs_tol=1e-6)


def _verdicts(run: str, result: PersuasionResult) -> pl.DataFrame:
    """Give each model's verdict in one run. The first release had one for all its models."""
    models = list(result.provenance["models"])
    verdicts = dict(result.gates.select("model", "verdict").rows())
    shared = result.gate.verdict if len(models) == 1 else None
    return from_rows([(run, name, verdicts.get(name, shared), result.gate.tolerance) for name in models], RUN_VERDICTS)
