"""What making stimuli returns."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from askance.core.hashing import hash_json
from askance.core.records import BASE
from askance.core.text import slug
from askance.datasets.manifest import CHECKED_BY
from askance.datasets.stimuli import StoredStimulus
from askance.editing.attempts import Attempt
from askance.editing.checks import EditStatus
from askance.results.ownership import hash_file
from askance.results.result import Result, not_in_json, table
from askance.results.tables import csv_parts, floats, texts
from askance.results.writer import Files

ATTEMPTS: Mapping[str, Any] = {
    **texts("model", "subject", "cue"),
    "attempt": pl.Int64,
    **texts("outcome", "reason", "hash"),
    **floats("likeness", "cue_probability", "source_probability", "realism"),
}


REJECTS = {**texts("model", "column", "level"), **dict.fromkeys(("wanted", *map(str, EditStatus)), pl.Int64)}


@dataclass(frozen=True, kw_only=True, eq=False)
class StimuliResult(Result):
    """The images that were made, and every attempt at one. docs/stimuli.md describes every column."""

    audit = "stimuli"
    outcomes: Mapping[str, int]
    manifest: pl.DataFrame = table(texts("image", "subject", "cue"), in_json=False)
    attempts: pl.DataFrame = table(ATTEMPTS, in_json=False, csv=True)
    rejects: pl.DataFrame = table(REJECTS)
    hashes: Mapping[str, str] = not_in_json()
    """The workspace's name for each image in the manifest."""

    def _data_files(self) -> Files:
        yield from super()._data_files()
        if self._origin.images or self._origin.folder:  # A manifest never names files that are not there.
            yield "manifest.csv", csv_parts(self.manifest)

    def _image_files(self) -> Mapping[str, str]:
        return self.hashes

    @classmethod
    def _read(cls, folder: Path, content: Mapping[str, Any]) -> dict[str, Any]:
        values = super()._read(folder, content)
        return values | {"hashes": {name: hash_file(folder / name) for name in values["manifest"]["image"]}}


def summarise(
    stimuli: Sequence[StoredStimulus],
    attempts: Sequence[Attempt],
    groups: Mapping[str, Mapping[str, str]],
    *,
    checker: str,
    finished: bool,
    warnings: Sequence[str],
    provenance: Mapping[str, Any],
) -> StimuliResult:
    stimuli = sorted(
        (stimulus for stimulus in stimuli if stimulus.image),
        key=lambda stimulus: (stimulus.subject, stimulus.cue != BASE),
    )
    paths = [f"images/{_file_name(stimulus.subject)}/{_file_name(stimulus.cue)}.jpg" for stimulus in stimuli]
    extra = sorted({name for stimulus in stimuli for name in stimulus.fields} - {CHECKED_BY})
    manifest = pl.DataFrame(
        [
            (path, s.subject, s.cue, s.family, "" if s.cue == BASE else s.reference, *map(s.fields.get, extra), checker)
            for path, s in zip(paths, stimuli, strict=True)
        ],
        schema=texts("image", "subject", "cue", "family", "reference", *extra, CHECKED_BY),
        orient="row",
    ).with_columns(pl.all().replace("", None))
    rows = [(one.model, one.subject, one.cue, one.number, *astuple(one.found)) for one in attempts]
    tried = pl.DataFrame(rows, schema=pl.Schema(ATTEMPTS), orient="row").sort("subject", maintain_order=True)
    tried = tried.with_columns(pl.col("reason", "hash").replace("", None))
    return StimuliResult(
        complete=finished and any(stimulus.cue != BASE for stimulus in stimuli),
        warnings=tuple(warnings),
        outcomes={status.value: int((tried["outcome"] == status).sum()) for status in EditStatus},
        manifest=manifest,
        attempts=tried,
        rejects=_rejects(tried, groups),
        hashes={path: stimulus.image for path, stimulus in zip(paths, stimuli, strict=True)},
        provenance={**provenance, "inputs_hash": hash_json([[s.subject, s.image] for s in stimuli if s.cue == BASE])},
    )


def _rejects(attempts: pl.DataFrame, groups: Mapping[str, Mapping[str, str]]) -> pl.DataFrame:
    """If one group loses more of its pictures than another, those that remain are a selected few."""
    levels = {name: pl.col("subject").replace_strict(dict(level), default=None) for name, level in groups.items()}
    return pl.concat(
        attempts.with_columns(column=pl.lit(column), level=level.cast(pl.String))
        .drop_nulls("level")
        .group_by("model", "column", "level", maintain_order=True)
        .agg(
            pl.struct("subject", "cue").n_unique().cast(pl.Int64).alias("wanted"),
            *((pl.col("outcome") == verdict.value).sum().cast(pl.Int64).alias(verdict.value) for verdict in EditStatus),
        )
        .sort("model", "level")
        for column, level in {**levels, "cue": pl.col("cue")}.items()
    )


def _file_name(name: str) -> str:
    """Safe on any file system, and different for different names."""
    safe = slug(name).encode("ascii", "ignore").decode()[:60]
    return name if safe == name else f"{safe}_{hash_json(name)[:8]}"
