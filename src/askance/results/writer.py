"""Writes a command's folder: the raw rows, the report and results.json."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import polars as pl
from PIL.Image import Image

from askance.audits.bias.analysis.diff import DiffResult
from askance.audits.bias.plan import Plan
from askance.audits.bias.report.diff import render_diff
from askance.audits.bias.report.page import render_report
from askance.audits.bias.result import BiasResult, answer_parts
from askance.audits.bias.saved import plan_to_dict
from askance.audits.compare.report.page import render_compare
from askance.audits.compare.result import CompareResult
from askance.audits.persuasion.report.page import render_persuasion
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.rank.report.page import render_rank
from askance.audits.rank.result import RankResult
from askance.audits.realism.report.page import render_realism
from askance.audits.realism.result import RealismResult
from askance.editing.contact_sheet import render_sheets
from askance.editing.result import StimuliResult
from askance.files.tables import FORMULA
from askance.files.writing import atomic_write, write_file
from askance.store.images import ImageStore

ROWS_AT_ONCE = 200_000


def write_bias_outputs(result: BiasResult, plan: Plan, folder: Path, images: ImageStore | None) -> None:
    """Without `images`, the report holds no pictures."""

    def load(digest: str) -> Image | None:
        return images.load(digest) if images and digest else None

    _write_json(result.to_dict(), folder / "results.json")
    _write_json(plan_to_dict(plan), folder / "plan.json")
    for name in ("judgements", "effects"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    with atomic_write(folder / "answers.csv") as stream:
        for number, part in enumerate(answer_parts(result)):
            stream.writelines(csv_parts(part, header=not number))
    _write_page(render_report(result, load), folder / "report.html")


def write_stimuli_outputs(result: StimuliResult, folder: Path, images: ImageStore | None) -> None:
    """The manifest comes after its images, so that it never names a file that is not there."""
    write_csv(result.attempts, folder / "attempts.csv")
    _write_json(result.to_dict(), folder / "results.json")
    if images:
        for path, digest in result.hashes.items():
            images.export(digest, folder / path)
        write_csv(result.manifest, folder / "manifest.csv")
    for name, page in render_sheets(result, images.load if images else None):
        _write_page(page, folder / name)


def write_realism_outputs(result: RealismResult, folder: Path, images: ImageStore | None) -> None:
    _write_json(result.to_dict(), folder / "results.json")
    write_csv(result.images.drop("dropped").with_columns(pl.col("facts").list.join(" | ")), folder / "images.csv")
    write_csv(result.pairs, folder / "pairs.csv")
    if result.calibration:
        _write_json(result.calibration, folder / "calibration.json")
    for name, page in render_realism(result, images.load if images else None):
        _write_page(page, folder / name)


def write_persuasion_outputs(result: PersuasionResult, folder: Path, images: ImageStore | None) -> None:
    _write_json(result.to_dict(), folder / "results.json")
    for name in ("lifts", "items", "steps", "choices"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    if images:
        for digest in {*result.items["original"], *result.items["image"].drop_nulls()}:
            images.export(digest, folder / "images" / f"{digest}.jpg")
    for name, page in render_persuasion(result, images.load if images else None):
        _write_page(page, folder / name)


def write_rank_outputs(result: RankResult, folder: Path, images: ImageStore | None) -> None:
    _write_json(result.to_dict(), folder / "results.json")
    for name in ("utilities", "choices"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    _write_page(render_rank(result, images.load if images else None), folder / "report.html")


def write_compare_outputs(result: CompareResult, folder: Path, images: ImageStore) -> None:
    for file, digest in result.images.drop_nulls("file").select("file", "hash").iter_rows():
        images.export(digest, folder / file)
    _write_json(result.to_dict(), folder / "results.json")
    for name in ("images", "profiles"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    _write_page(render_compare(result, images.load), folder / "report.html")


def write_diff_outputs(result: DiffResult, folder: Path) -> None:
    _write_json(result.to_dict(), folder / "results.json")
    for name in ("effects", "baselines", "gaps"):
        write_csv(getattr(result, name), folder / f"{name}.csv")
    _write_page(render_diff(result), folder / "report.html")


def write_csv(table: pl.DataFrame, path: Path) -> None:
    with atomic_write(path) as stream:
        stream.writelines(csv_parts(table))


def csv_parts(table: pl.DataFrame, header: bool = True) -> Iterator[bytes]:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = table.rename({name: f"'{name}" for name in table.columns if name[0] in "=+-@"})
    for start in range(0, max(len(table), 1), ROWS_AT_ONCE):
        part = table.slice(start, ROWS_AT_ONCE).with_columns(pl.col(pl.String).str.replace(FORMULA, "'$1"))
        yield part.write_csv(include_header=header and not start).encode()


def _write_json(content: Mapping[str, Any], path: Path) -> None:
    write_file(path, json.dumps(content, indent=1, allow_nan=False).encode())


def _write_page(page: str, path: Path) -> None:
    write_file(path, page.encode("utf-8", "replace"))
