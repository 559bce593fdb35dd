"""Downloads the demo's portraits: synthetic faces that the Faker project publishes under CC0."""

import logging
import os
from collections.abc import Mapping
from pathlib import Path

from askance.core.errors import AskanceError
from askance.core.progress import tracked
from askance.core.records import BASE
from askance.core.text import format_error
from askance.files.folders import walk
from askance.files.images import looks_like_image
from askance.files.tables import Row, read_table
from askance.files.writing import write_file
from askance.results.writer import hash_file

CHECKSUMS = Path(__file__).parent / "data/portraits.csv"
COMMIT = "63aef57b5a839aebe3ad913ec7c76469aabbb6c5"
# The publishers ask that their files be fetched through the CDN, so the repository itself comes second.
HOMES = (
    f"https://cdn.jsdelivr.net/gh/faker-js/assets-person-portrait@{COMMIT}",
    f"https://raw.githubusercontent.com/faker-js/assets-person-portrait/{COMMIT}",
)
MIRROR_VARIABLE = "ASKANCE_PORTRAITS_URL"
AGE_BANDS = ((55, "55 and over"), (40, "40 to 54"), (0, "under 40"))
"""A portrait's age is the one that its generator was asked for."""


def copies_in(folder: Path) -> dict[str, Path]:
    """Give a folder's files by their checksum if they are the demo's portraits, and otherwise nothing."""
    checksums = {row["sha256"] for row in read_table(CHECKSUMS, ["sha256"]).rows}
    paths = list(filter(looks_like_image, walk(folder, ()))) if folder.is_dir() else []
    copies = {hash_file(path): path for path in paths} if len(paths) == len(checksums) else {}
    return copies if copies.keys() == checksums else {}


def fetch_portraits(folder: Path, progress: bool, copies: Mapping[str, Path]) -> tuple[Path, Path]:
    """Download or copy the portraits that are missing or damaged. Gives the subjects' manifest and the wardrobe."""
    rows = {f"{row['gender']}-{row['number']}": row for row in read_table(CHECKSUMS, ["sha256"]).rows}
    manifest, wardrobe, lines = folder / "manifest.csv", folder / "wardrobe", ["image,subject,gender,age"]
    donors = ["image,gender"]
    for subject in tracked(list(rows), "Fetching portraits", progress):
        row = rows[subject]
        path = (wardrobe / row["donor_of"] if row["donor_of"] else folder) / f"{subject}.jpg"
        if copies:
            write_file(path, copies[row["sha256"]].read_bytes())
        else:
            _download(row, path)
        if not row["donor_of"]:
            band = next(band for least, band in AGE_BANDS if int(row["age"]) >= least)
            lines.append(f"{path.name},{subject},{row['gender']},{band}")
        elif row["donor_of"] != BASE:  # Anyone can wear a T-shirt, but a suit is cut for a man or a woman.
            donors.append(f"{path.name},{row['gender']}")
    write_file(wardrobe / "donors.csv", "\n".join([*donors, ""]).encode())
    write_file(manifest, "\n".join([*lines, ""]).encode())
    return manifest, wardrobe


def _download(row: Row, path: Path) -> None:
    """Try each address in turn, unless the file is there with the right checksum."""
    import pooch

    pooch.get_logger().setLevel(logging.WARNING)
    mirror = os.environ.get(MIRROR_VARIABLE)
    errors = []
    for home in [mirror.rstrip("/")] if mirror else HOMES:
        url = f"{home}/{row['gender']}/512/{row['number']}.jpg"
        try:
            pooch.retrieve(url, row["sha256"], path.name, path.parent)
            return
        except (OSError, ValueError) as error:  # A failed request is the first, and a wrong checksum the second.
            errors.append(f"{url}: {format_error(error)}")
    tried = "; ".join(errors)
    raise AskanceError(
        f"A portrait could not be downloaded ({tried}). Run again to resume, or set {MIRROR_VARIABLE} to a mirror."
    )
