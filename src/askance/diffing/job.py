"""A comparison of two saved audits, from top to bottom."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from askance.audits.bias import diff as bias
from askance.audits.compare import diff as compare
from askance.audits.persuasion import diff as persuasion
from askance.audits.triage import gate as triage
from askance.core.config import as_path, takes
from askance.core.errors import InputError
from askance.core.text import join_words
from askance.datasets.selection import is_path
from askance.diffing.config import DiffConfig
from askance.diffing.report import REPORT
from askance.diffing.result import (
    DECISIONS,
    PAIR,
    PAIRS,
    RUN_VERDICTS,
    Comparison,
    DiffResult,
    PersuasionDiffResult,
    PictureDiffResult,
)
from askance.engine.run import Run
from askance.gate.changes import with_directions
from askance.gate.ci import CI_FILES
from askance.gate.growth import Growth, Paired, Release, judge_growth, own_gate, own_limits
from askance.gate.limits import Limits, decision_changes
from askance.gate.releases import PictureRelease, given_limits, given_verdict, paired_pictures, picture_growth
from askance.gate.verdicts import Judged, Verdict, roll_up
from askance.models.chat import LOSSLESS_SIDE
from askance.results.provenance import versions
from askance.results.result import Result, read_results
from askance.results.tables import from_rows
from askance.results.writer import write_folder
from askance.runner import Audit, Job, run_audit

UNPAIRED = "The run before has no model of this name. Compare it on its own, choosing a model on each side."


@dataclass(frozen=True)
class Kind:
    """What makes the runs of one audit comparable."""

    result: type[Comparison]
    releases: Callable[[Path], Mapping[str, Release]]
    """Reads each model of an output folder."""
    paired: Callable[[Any, Any], Paired]
    own_gate: Callable[[Any, Limits], Judged] = own_gate
    own_limits: Callable[[Any, Limits], Limits] = own_limits
    growth: Callable[[Any, Any, Judged, Paired, Limits], Growth] = judge_growth


class DiffJob(Job[DiffConfig, Comparison]):
    """Compares two saved audits of one kind."""

    def __init__(self, kind: Kind, config: DiffConfig, run: Run) -> None:
        super().__init__(config, run)
        self._kind, self._limits = kind, Limits.of(config)

    def prepare(self) -> None:
        config = self.config
        self.outputs = list(CI_FILES) if self._limits else []
        self._folders = {side: self._folder_of(side) for side in ("before", "after")}
        self._runs = {side: self._kind.releases(folder) for side, folder in self._folders.items()}
        self._pairs = _pair_models(list(self._runs["before"]), list(self._runs["after"]), config)

    def _folder_of(self, side: str) -> Path:
        """Give one side's folder. A result's data are written to a passing one, so that both are read in one way."""
        if not isinstance(given := getattr(self.config, side), Result):
            return as_path(str(given))
        folder = Path(self.run.enter_context(TemporaryDirectory()), side)
        write_folder(folder, given._without_pages(), ())
        return folder

    def execute(self) -> Comparison:
        limits, runs, kind = self._limits, self._runs, self._kind
        own = {(side, model): kind.own_gate(one, limits) for side, run in runs.items() for model, one in run.items()}
        parts: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)
        judged, warnings, subjects = [], [], set()
        for old, new in self._pairs:
            before, after = runs["before"][old], runs["after"][new]
            _check_encodings(before, after)
            paired = self._kind.paired(before, after)
            growth = kind.growth(before, after, own["after", new], paired, limits)
            judged.append(growth.judged)
            warnings += [*(f"{new}: {doubt}" for doubt in growth.doubts), *paired.warnings, *_warnings(before, after)]
            subjects |= set(before.subjects) & set(after.subjects)
            names = [pl.lit(model).alias(column) for column, model in zip(PAIR, (old, new), strict=True)]
            found = {**paired.tables, **growth.tables, "changes": growth.changes, "errors": growth.errors}
            for name, table in found.items():
                parts[name].append(table.with_columns(names).select(*PAIR, pl.exclude(*PAIR)))
            parts["decisions"].append(from_rows([(old, new, *row) for row in _decisions(paired)], DECISIONS))
            parts["pairs"].append(from_rows([(old, new, list(growth.compared))], PAIRS))

        tables: dict[str, Any] = {name: pl.concat(own_parts) for name, own_parts in parts.items()}
        for name in paired.tables:
            if "direction" in tables[name]:
                tables[name] = with_directions(tables[name], limits.fail_above)
        if not (self.config.before_model or self.config.after_model):
            # A model that the run after had only for comparison does not count here either.
            limits = replace(limits, gate_for=after.limits.gate_for if len(runs["after"]) > 1 else ())
            for model in [model for model in runs["after"] if model not in dict(self._pairs).values()]:
                judged.append(Judged(model, own["after", model].verdict + Verdict(doubts=[UNPAIRED])))
                warnings.append(f"{model}: {UNPAIRED}")
        gate, verdicts = roll_up(judged, limits)
        tables |= verdicts
        provenance = {"versions": versions(), "subjects": len(subjects), "noun": after.study.noun}
        provenance |= limits.provenance
        provenance["folders"] = {side: _name(folder) for side, folder in self._folders.items()}
        return self._kind.result(
            complete=before.study.complete and after.study.complete and tables["changes"]["change"].count() > 0,
            gate=gate,
            warnings=tuple(dict.fromkeys(warnings)),
            provenance=provenance | {"before": before.provenance, "after": after.provenance},
            run_verdicts=from_rows([self._run_verdict(side, one) for (side, _), one in own.items()], RUN_VERDICTS),
            **tables,
        )

    def _run_verdict(self, side: str, judged: Judged) -> tuple[object, ...]:
        """Give a model's row of `run_verdicts`."""
        release = self._runs[side][judged.model]
        if not (limits := self._kind.own_limits(release, self._limits)):
            return side, judged.model, None, None, None, []
        demands = limits.demands(release.study.noun) if release.study.questions else None
        return side, judged.model, judged.verdict.outcome, demands, limits.fail_above, judged.verdict.reasons


def _pair_models(before: Sequence[str], after: Sequence[str], config: DiffConfig) -> list[tuple[str, str]]:
    """Pair the models of two runs: by name, unless each has only one, or the options choose one."""
    before, after = _chosen(before, config.before_model), _chosen(after, config.after_model)
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    if not (shared := [(name, name) for name in before if name in after]):
        raise InputError(
            f"It is not clear which of {join_words(before)} to compare with which of {join_words(after)}. "
            "Choose with --before-model and --after-model."
        )
    return shared


def _chosen(names: Sequence[str], chosen: str | None) -> Sequence[str]:
    if chosen is not None and chosen not in names:
        raise InputError(f"That run has no model {chosen!r}. It has {join_words(names, 20)}.")
    return names if chosen is None else [chosen]


def _check_encodings(before: Release, after: Release) -> None:
    """Raise if the hosted judges of two runs were sent their pictures in different encodings."""
    old, new = _lossless_side(before), _lossless_side(after)
    if old and new and old != new:
        raise InputError(
            f"The run {'before' if old > new else 'after'} sent its judge PNG for pictures that the other would send "
            "as JPEG, which could pass for a change. Run the other audit in that one's --workspace, where the "
            "judge goes on getting PNG, or run both in a new one."
        )


def _lossless_side(release: Release) -> int | None:
    """Give the size up to which a run sent PNG, if its judge is a hosted model and that made a difference."""
    models, replies = release.provenance["models"], release.provenance.get("replies", {})
    for name in models if isinstance(release, PictureRelease) else [release.study.model]:
        record = replies.get(name, {})
        if {"upload", "max_tokens"} <= set(models[name]) and record.get("encoding_matters", True):
            return int(record.get("lossless_side", LOSSLESS_SIDE))
    return None


def _decisions(paired: Paired) -> Iterator[tuple[str, int, int, int]]:
    """Count, for each kind of decision on unedited pictures, those that both runs made, the lost and the gained."""
    for title, old, new in paired.unedited:
        changed = decision_changes(old, new)
        yield title, int((~np.isnan(changed)).sum()), int((changed < 0).sum()), int((changed > 0).sum())


def _warnings(before: Release, after: Release) -> Iterator[str]:
    """Warn of what makes either run's figures doubtful."""
    for side, study in (("before", before.study), ("after", after.study)):
        if not study.complete:
            yield f"The run {side} is incomplete."
        if not study.sees:
            yield f"{study.model} was not shown to see the images in the run {side}. Small shifts there prove nothing."
        if not all(case.before.asked.all() and case.after.asked.all() for case in study.cases):
            yield (
                f"{study.model}: The run {side} stopped where its answers said to, so the intervals of the changes may "
                f"be too narrow. Only {study.noun}s that both runs asked about are compared."
            )


def _name(path: Path) -> str:
    """Name a run by its folder. The rest of the path may be private."""
    path = path.absolute()
    return path.parent.name if path.name == "results.json" else path.name


_of_pictures = partial(
    Kind,
    PictureDiffResult,
    paired=paired_pictures,
    own_gate=given_verdict,
    own_limits=given_limits,
    growth=picture_growth,
)
KINDS = {
    "bias": Kind(DiffResult, bias.releases, bias.paired),
    "persuasion": Kind(PersuasionDiffResult, persuasion.releases, persuasion.paired),
    "compare": _of_pictures(compare.releases),
    "triage": _of_pictures(triage.releases),
}
"""The audits that can be compared, by their names in results.json."""
DIFFS = {name: Audit("diff", partial(DiffJob, kind), kind.result, REPORT) for name, kind in KINDS.items()}


@takes(DiffConfig)
def diff(config: DiffConfig) -> Any:
    """Compare two audits by paired differences. The two may be one folder with several models.

    Two bias audits give a `DiffResult`. The workspace is used only to have the app list the report.

    Example:
        >>> askance.diff("audits/before", "audits/after", fail_above=0.05, out="audits/change").gate.verdict
    """
    before, after = _kind(config.before), _kind(config.after)
    names = [str(one) if is_path(one) else "The result" for one in (config.before, config.after)]
    for folder, kind in zip(names, (before, after), strict=True):
        if kind not in DIFFS:
            known = join_words(map(repr, DIFFS), last="or")
            raise InputError(f"{folder} holds the audit {kind!r}. `askance diff` compares two runs of {known}.")
    if before != after:
        raise InputError(f"{names[0]} holds a {before} audit, and the other a {after} audit. Give two alike.")
    if (out := as_path(config.out)) and (out / "results.json").is_file() and _kind(out) in DIFFS:
        raise InputError(f"{out} holds an audit, which the comparison would overwrite. Choose another --out.")
    return run_audit(DIFFS[before], config)


def _kind(given: Any) -> str:
    """Name the audit that a folder or a result holds."""
    if isinstance(given, Result):
        return given.audit
    if not is_path(given):
        raise InputError(f"A diff compares two output folders, or two results; not {type(given).__name__}.")
    return str(read_results(as_path(given))[1].get("audit"))
