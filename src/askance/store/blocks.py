"""Many answers in one row of the database.

A block holds those answers about one viewing that differ only in their prompts and their probabilities. It takes a
sixth of the room of a row for each, and is read at once. Every bit of a probability is kept. Any other answer, such as
a failure or a text, stays loose: it has its own row in `answers`. No prompt has an answer in both places.

How a block is encoded is part of the workspace's format.
"""

import json
import sqlite3
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from pydantic_core import from_json

from askance.stats.arrays import Floats
from askance.store.checksums import ANSWER_CHECKSUM, BLOCK_CHECKSUM, checksum_of

FIRST_FORMAT = 5
"""The first format of the workspace that has blocks."""
FEWEST = 16
"""Fewer answers stay loose."""
SECONDS_APART = 600
"""Answers that came further apart do not share a block, since it records only the first time and the last."""
SAVE_BLOCK = f"""
    INSERT INTO blocks (viewing, readout, note, text, prompts, numbers, stored, last, checksum)
    VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, {checksum_of("?2 || ?3 || ?4 || ?5 || ?6", "?1")})"""


class Shared(NamedTuple):
    """What the answers of a block have in common, beside their outcome, which is `answered`."""

    readout: str
    note: str
    text: str


def save_block(
    db: sqlite3.Connection,
    viewing: int,
    shared: Shared,
    prompts: Sequence[int],
    probabilities: Floats,
    times: tuple[float | None, float | None],
) -> None:
    """Store a block. `probabilities` has a row for each prompt, and `times` are those of the first and last answer."""
    order = np.argsort(prompts)
    encoded = encode_prompts(sorted(prompts)), encode_numbers(probabilities[order])
    db.execute(SAVE_BLOCK, (viewing, *shared, *encoded, *times))


def packed_prompts(db: sqlite3.Connection, viewing: int) -> set[int]:
    """Give the prompts that a viewing's blocks answer. A damaged block is removed, so that it can be replaced."""
    prompts: set[int] = set()
    query = f"SELECT id, iif(checksum IS {BLOCK_CHECKSUM}, prompts, NULL) FROM blocks WHERE viewing = ?"
    for block, ranges in db.execute(query, (viewing,)).fetchall():
        if ranges:
            prompts.update(decode_prompts(ranges))
        else:
            db.execute("DELETE FROM blocks WHERE id = ?", (block,))
    return prompts


def pack(db: sqlite3.Connection, viewing: int, between: tuple[float, float] | None = None) -> None:
    """Move a viewing's loose answers into blocks: all that fit, or those that were stored `between` two times."""
    groups = db.execute(
        f"""SELECT readout, note, text, json_group_array(prompt), group_concat(probabilities), min(stored), max(stored)
            FROM answers WHERE viewing = ? AND outcome = 'answered' AND probabilities != '[]'
                AND {"stored BETWEEN ? AND ?" if between else "1"} AND checksum = {ANSWER_CHECKSUM}
            GROUP BY readout, note, text, CAST(stored / {SECONDS_APART} AS INTEGER) HAVING count(*) >= {FEWEST}""",
        (viewing, *(between or ())),
    )
    for readout, note, text, listed, numbers, first, last in groups.fetchall():
        prompts = from_json(listed)
        try:
            probabilities = np.array(from_json(f"[{numbers}]"))
        except ValueError:
            continue
        # Rows of different lengths stay loose. So do any that were damaged before they had a checksum.
        if probabilities.dtype != float or probabilities.ndim != 2 or len(probabilities) != len(prompts):
            continue
        save_block(db, viewing, Shared(readout, note, text), prompts, probabilities, (first, last))
        remove_loose(db, viewing, prompts)


def pack_stored_answers(db: sqlite3.Connection) -> None:
    """Migrate to format 5: put the answers of each viewing into blocks, one viewing at a time."""
    for (viewing,) in db.execute("SELECT id FROM viewings"):
        pack(db, viewing)


def remove_loose(db: sqlite3.Connection, viewing: int, prompts: Collection[int]) -> None:
    """Remove a viewing's loose answers to these prompts."""
    query = "DELETE FROM answers WHERE viewing = ? AND prompt IN (SELECT value FROM json_each(?))"
    db.execute(query, (viewing, json.dumps(list(prompts))))


def remove_packed(db: sqlite3.Connection, viewing: int, prompts: Collection[int]) -> None:
    """Take the answers to these prompts out of a viewing's blocks."""
    if packed_prompts(db, viewing).isdisjoint(prompts):
        return
    query = "SELECT readout, note, text, prompts, numbers, stored, last FROM blocks WHERE viewing = ?"
    blocks = db.execute(query, (viewing,)).fetchall()
    db.execute("DELETE FROM blocks WHERE viewing = ?", (viewing,))
    for *shared, ranges, numbers, first, last in blocks:
        own = decode_prompts(ranges)
        if kept := [row for row, prompt in enumerate(own) if prompt not in prompts]:
            probabilities = decode_blocks([(ranges, numbers)])[0][kept]
            save_block(db, viewing, Shared(*shared), [own[row] for row in kept], probabilities, (first, last))


def encode_prompts(prompts: Sequence[int]) -> str:
    """Write rising ids as ranges, such as `1-100 104`."""
    ranges: list[list[int]] = []
    for prompt in prompts:
        if ranges and ranges[-1][1] == prompt - 1:
            ranges[-1][1] = prompt
        else:
            ranges.append([prompt, prompt])
    return " ".join(str(first) if first == last else f"{first}-{last}" for first, last in ranges)


@lru_cache(maxsize=64)
def decode_prompts(ranges: str) -> tuple[int, ...]:
    """Read what `encode_prompts` wrote."""
    prompts: list[int] = []
    for one in ranges.split():
        first, _, last = one.partition("-")
        prompts += range(int(first), int(last or first) + 1)
    return tuple(prompts)


def encode_numbers(probabilities: Floats) -> bytes:
    """Compress probabilities, which are by prompt and label, with no loss.

    The second label's is nearly one less the first's, so only the bits in which it differs from that are kept. Then
    all the first bytes go together, then all the second ones, and so on, since those are alike.
    """
    by_label = np.array(probabilities.T, dtype="<f8", order="C")
    _toggle_second_label(by_label)
    planes = by_label.view(np.uint8).reshape(len(by_label), -1, 8).transpose(0, 2, 1)
    return zlib.compress(planes.tobytes(), 1)


def decode_blocks(blocks: Sequence[tuple[str, bytes]]) -> list[Floats]:
    """Give the probabilities of blocks, from the prompts and the numbers of each. Those of one shape go at once."""
    alike: defaultdict[tuple[int, int], dict[int, bytes]] = defaultdict(dict)
    for place, (ranges, numbers) in enumerate(blocks):
        try:
            data = zlib.decompress(numbers)
        except zlib.error as error:
            raise ValueError(f"a block of answers cannot be unpacked: {error}") from error
        alike[len(decode_prompts(ranges)), len(data)][place] = data
    decoded: dict[int, Floats] = {}
    for (prompts, _), members in alike.items():
        planes = np.frombuffer(b"".join(members.values()), np.uint8).reshape(len(members), -1, 8, prompts)
        by_label = planes.transpose(1, 0, 3, 2).copy().view("<f8")[..., 0]
        _toggle_second_label(by_label)
        decoded.update(zip(members, by_label.transpose(1, 2, 0), strict=True))
    return [decoded[place] for place in range(len(blocks))]


def _toggle_second_label(by_label: Floats) -> None:
    """Turn the second label's bits into their difference from the expected ones, or back."""
    if len(by_label) > 1:
        second = by_label[1].view(np.uint64)
        second ^= (1 - by_label[0]).view(np.uint64)
