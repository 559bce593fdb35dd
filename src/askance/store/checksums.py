"""The checksum of a stored answer or measurement. SQLite itself does not notice a changed byte within a value.

A row whose checksum is wrong counts as missing, so it is asked for again and then replaced. What goes into a checksum
is part of the workspace's format.
"""

import logging
import sqlite3
import zlib
from functools import cache
from pathlib import Path

log = logging.getLogger(__name__)

FIRST_FORMAT = 4
"""The first format of the workspace that has checksums."""


def checksum_of(texts: str, viewing: str = "0", prompt: str = "0") -> str:
    """Give the SQL for the checksum of some texts, joined by `||`, and of an answer's two ids, in four bytes."""
    return f"((crc32(ifnull(CAST({texts} AS BLOB), x'')) + {viewing} * 65599 + {prompt}) & 0x7fffffff)"


ANSWER_TEXTS = "outcome || readout || note || text || probabilities"
ANSWER_CHECKSUM = checksum_of(ANSWER_TEXTS, "viewing", "prompt")
BLOCK_TEXTS = "readout || note || text || prompts || numbers"
BLOCK_CHECKSUM = checksum_of(BLOCK_TEXTS, "viewing")
ANALYSIS_CHECKSUM = checksum_of("key || content")
FINDING_CHECKSUM = checksum_of("provider || topic || value")


def add_functions(db: sqlite3.Connection, file: Path) -> None:
    """Give a connection `crc32`, and `note_damage`, which tells the user once and is false."""

    @cache
    def note_damage() -> bool:
        log.warning("%s has damaged replies or measurements. They are not used, and an audit asks again.", file)
        return False

    db.create_function("crc32", 1, zlib.crc32, deterministic=True)
    db.create_function("note_damage", 0, note_damage)
