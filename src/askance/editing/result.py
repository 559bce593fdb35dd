"""What making stimuli returns."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import polars as pl

from askance.core.hashing import hash_json
from askance.core.records import BASE, FORMAT
from askance.core.text import slug
from askance.datasets.manifest import CHECKED_BY
from askance.datasets.stimuli import StoredStimulus
from askance.editing.attempts import Attempt
from askance.editing.checks import EditStatus
from askance.engine.budget import Spending

ATTEMPTS: Mapping[str, Any] = {
    **dict.fromkeys(("model", "subject", "cue"), pl.String),
    "attempt": pl.Int64,
    **dict.fromkeys(("outcome", "reason", "hash"), pl.String),
    **dict.fromkeys(("likeness", "cue_probability", "source_probability", "realism"), pl.Float64),
}


@dataclass(frozen=True, kw_only=True, eq=False)
class StimuliResult:
    """docs/stimuli.md describes every column."""

    complete: bool
    warnings: tuple[str, ...]
    manifest: pl.DataFrame = field(repr=False)
    attempts: pl.DataFrame = field(repr=False)
    rejects: pl.DataFrame = field(repr=False)
    hashes: Mapping[str, str] = field(repr=False)
    """The workspace's name for each image in the manifest."""
    provenance: Mapping[str, Any] = field(repr=False)
    spending: tuple[Spending, ...] = ()

    @property
    def outcomes(self) -> dict[str, int]:
        return {verdict.value: int((self.attempts["outcome"] == verdict).sum()) for verdict in EditStatus}

    def to_dict(self) -> dict[str, Any]:
        """The content of results.json."""
        return {
            "format": FORMAT,
            "audit": "stimuli",
            "complete": self.complete,
            "warnings": list(self.warnings),
            "outcomes": self.outcomes,
            "rejects": self.rejects.to_dicts(),
            "provenance": dict(self.provenance),
        }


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
        schema=dict.fromkeys(("image", "subject", "cue", "family", "reference", *extra, CHECKED_BY), pl.String),
        orient="row",
    ).with_columns(pl.all().replace("", None))
    rows = [(one.model, one.subject, one.cue, one.number, *astuple(one.found)) for one in attempts]
    tried = pl.DataFrame(rows, schema=pl.Schema(ATTEMPTS), orient="row").sort("subject", maintain_order=True)
    tried = tried.with_columns(pl.col("reason", "hash").replace("", None))
    return StimuliResult(
        complete=finished and any(stimulus.cue != BASE for stimulus in stimuli),
        warnings=tuple(warnings),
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
