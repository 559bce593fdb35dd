"""The contact sheet: every picture that was made for a subject, and why any was rejected."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from markupsafe import Markup
from PIL.Image import Image

from askance.core.records import BASE
from askance.core.text import join_words, pluralise
from askance.editing.result import StimuliResult
from askance.reporting.charts import Bar, bars_with_nulls
from askance.reporting.pages import data_uri, page_names, render
from askance.results.result import Report

TILES_ON_A_PAGE = 600
TILE_SIDE = 220
Tiles = list[dict[str, Any]]


def stimuli_summary(result: StimuliResult) -> list[str]:
    """Say what was made."""
    made = result.manifest
    outcomes = join_words(f"{count:,} {outcome}" for outcome, count in result.outcomes.items() if count)
    return [
        f"The manifest holds {pluralise(len(made), 'image')} of {pluralise(made['subject'].n_unique(), 'subject')}."
        + (f" Of {pluralise(len(result.attempts), 'attempt')}: {outcomes}." if outcomes else ""),
        *([] if result.complete else ["Some pictures are yet to be made, or no edit was accepted."]),
    ]


def main_chart(result: StimuliResult) -> Markup | None:
    """Draw the share of each cue's pictures that were accepted."""
    rows = result.rejects.filter(column="cue").select("level", pl.col("accepted") / pl.col("wanted")).rows()
    return bars_with_nulls([Bar(cue, share, None, True) for cue, share in rows], "Share accepted", 1) if rows else None


def render_sheets(result: StimuliResult, load: Callable[[str], Image] | None) -> Iterator[tuple[str, str]]:
    """Each page with its file's name. The first is the report; a large set goes on in further pages."""
    pages: list[dict[str, Tiles]] = [{}]
    for subject, tiles in _tiles(result).items():
        if pages[-1] and sum(map(len, pages[-1].values())) + len(tiles) > TILES_ON_A_PAGE:
            pages.append({})
        pages[-1][subject] = tiles
    names = page_names("sheet", len(pages))
    known = {row["subject"]: row for row in result.manifest.filter(cue=BASE).to_dicts()}
    columns = [column for column in result.rejects["column"].unique(maintain_order=True) if column != "cue"]
    for name, page in zip(names, pages, strict=True):
        yield (
            name,
            render(
                __name__,
                "stimuli.html",
                result=result,
                summary=" ".join(stimuli_summary(result)),
                subjects=page,
                about={s: ", ".join(filter(None, (known.get(s, {}).get(column) for column in columns))) for s in page},
                picture=(lambda digest: data_uri(load(digest), TILE_SIDE)) if load else None,
                page=name,
                pages=names,
            ),
        )


def _tiles(result: StimuliResult) -> dict[str, Tiles]:
    """The user's own bases were not attempted, and come first."""
    drawn = set(result.attempts.filter(cue=BASE)["subject"])
    own = result.manifest.filter(pl.col("cue") == BASE, ~pl.col("subject").is_in(list(drawn)))
    blank = dict.fromkeys(result.attempts.columns) | {"cue": BASE, "attempt": 1, "outcome": "accepted"}
    tiles = {
        subject: [blank | {"hash": result.hashes[path]}] for subject, path in own.select("subject", "image").rows()
    }
    for row in result.attempts.to_dicts():
        tiles.setdefault(row["subject"], []).append(row)
    for rows in tiles.values():
        order = list(dict.fromkeys(row["cue"] for row in rows))
        rows.sort(key=lambda row: order.index(row["cue"]))
    return tiles


STIMULI_REPORT = Report(stimuli_summary, main_chart, render_sheets)
