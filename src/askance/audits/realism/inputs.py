"""Reads facts that were made elsewhere."""

from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_STATEMENTS
from askance.core.text import sanitise
from askance.datasets.image_lists import ImageList, ImageRecord, check_rows, labelled
from askance.files.tables import MAX_BYTES, MAX_ROWS, Row, clean, column_name, json_records
from askance.files.text import read_text


def read_facts(path: Path) -> ImageList:
    """Read a JSONL file with the facts about each image, and any labels."""
    text, warnings = read_text(path, MAX_BYTES)
    rows, items, problems = [], [], []
    for number, pairs in json_records(path, text):
        fields = {column_name(key): value for key, value in pairs} if isinstance(pairs, tuple) else {}
        facts, cells = fields.get("facts"), {key: fields.get(key) or "" for key in ("id", "label", "pair")}
        if not isinstance(facts, list) or not all(isinstance(fact, str | None) for fact in facts):
            problems.append(f"line {number} must be a JSON object whose `facts` is a list of sentences")
        elif len(facts) > MAX_STATEMENTS:
            problems.append(f"line {number} has {len(facts):,} facts; the limit is {MAX_STATEMENTS}")
        elif not all(isinstance(cell, str) for cell in cells.values()) or not str(cells["id"]).strip():
            problems.append(f"line {number} needs an `id`, and text or a number for that, `label` and `pair`")
        else:
            rows.append(Row(number, {key: clean(sanitise(str(cell))) for key, cell in cells.items()}))
            items.append(ImageRecord(id=rows[-1]["id"], facts=tuple(sanitise(fact or "") for fact in facts)))
    raise_problems(f"{path} cannot be used", problems)
    if not 0 < len(items) <= MAX_ROWS:
        raise InputError(f"{path} has facts for {len(items):,} images. It must have from 1 to {MAX_ROWS:,}.")
    check_rows(path, rows, {row.origin: row["id"] for row in rows})
    return [*map(labelled, items, rows)], list(warnings)
