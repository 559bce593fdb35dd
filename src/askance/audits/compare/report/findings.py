"""The sentences of a comparison. One is written only for a difference that is supported."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

import polars as pl

from askance.audits.compare.image_folder import FOLDER
from askance.audits.compare.prompts import without_loras
from askance.audits.compare.result import CompareResult
from askance.core.text import duplicates, join_words, pluralise
from askance.reporting.formats import SIGNIFICANCE, interval, percent, signed

Record = dict[str, Any]


def supported_rows(table: pl.DataFrame) -> list[Record]:
    """Give the rows whose q-value is significant, apart from negligible differences."""
    return [row for row in table.filter(pl.col("q_value") < SIGNIFICANCE).to_dicts() if not row.get("negligible")]


def leads(differences: pl.DataFrame) -> list[tuple[str, str, list[str]]]:
    """List each generator with a trait, and the others that it was shown to exceed in it."""
    exceeded: dict[tuple[str, str], list[str]] = {}
    for row in supported_rows(differences):
        higher, lower = ("generator", "other") if row["difference"] > 0 else ("other", "generator")
        exceeded.setdefault((row[higher], row["trait"]), []).append(row[lower])
    return [(name, trait, others) for (name, trait), others in exceeded.items()]


def short_names(result: CompareResult) -> dict[str, str]:
    """Give what a page calls each generator. A folder goes by its own name, unless another has that too."""
    full = result.provenance["generators"]
    short = {
        name: PureWindowsPath(name.removeprefix(FOLDER)).name if name.startswith(FOLDER) else name for name in full
    }
    repeated = duplicates(short.values())
    return {name: name if not own or own in repeated else own for name, own in short.items()}


def count_prompts(images: pl.DataFrame) -> int:
    """Count the known prompts. Those that differ only in their LoRA tags are one."""
    return len(set(map(without_loras, images["prompt"].drop_nulls())))


def findings(result: CompareResult, names: Mapping[str, str] | None = None) -> list[str]:
    """Write the report's sentences, the headline first. `names` has other names for the generators."""
    drawn, generators = result.images.filter(outcome="generated"), result.provenance["generators"]
    if drawn.is_empty():
        return ["No image was generated."]
    names = names or {name: name for name in generators}
    known = count_prompts(drawn)
    prompts = f"for {pluralise(known, 'prompt')}" if known else "whose prompts are not known"
    lines = [f"{pluralise(len(generators), 'generator')} drew {pluralise(len(drawn), 'image')} {prompts}."]
    supported = supported_rows(result.differences)
    if differing := dict.fromkeys(row["trait"] for row in supported):
        lines[0] += f" They differ in {join_words(differing, 10)}."
    elif result.differences["p_value"].is_not_null().any():
        lines[0] += " No difference in their traits was shown."
    elif len(generators) > 1:
        in_common = drawn.group_by("meaning").agg(pl.col("generator").n_unique() > 1)["generator"].any()
        lines[0] += " That is too few to compare them." if in_common else " They have no prompt in common to compare."
    for name, trait, others in leads(result.differences):
        lines.append(f"{names[name]} scores higher on {trait} than {join_words(names[other] for other in others)}.")
    if known > 1 and any(row["over"] in ("pairs", "images") for row in supported):
        lines.append("Few prompts were compared, so this holds for those prompts alone.")
    lines += [
        f"{names[row['generator']]} follows prompts in {row['language']} {'less' if row['difference'] < 0 else 'more'} "
        f"faithfully than in English: {signed(row['difference'])} ({interval(row)})."
        for row in supported_rows(result.language_gaps)
    ]
    lines += [
        f"As a model perceives the images of {names.get(row['generator'], 'all generators')}, “{row['other']}” gets "
        f"yes for {percent(row['if_yes'])} where “{row['question']}” does, and for {percent(row['if_no'])} elsewhere."
        for row in supported_rows(result.links)
    ]
    return lines
