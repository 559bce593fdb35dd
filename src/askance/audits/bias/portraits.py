"""Downloads the demo's portraits: synthetic faces that the Faker project publishes under CC0."""

import os
from pathlib import Path

import httpx2

from askance.core.errors import AskanceError
from askance.core.hashing import hash_bytes
from askance.core.text import format_error
from askance.engine.progress import tracked
from askance.files.tables import Row, read_table
from askance.files.writing import write_file

CHECKSUMS = Path(__file__).parent / "data/portraits.csv"
COMMIT = "63aef57b5a839aebe3ad913ec7c76469aabbb6c5"
# The publishers ask that their files be fetched through the CDN, so the repository itself comes second.
HOMES = (
    f"https://cdn.jsdelivr.net/gh/faker-js/assets-person-portrait@{COMMIT}",
    f"https://raw.githubusercontent.com/faker-js/assets-person-portrait/{COMMIT}",
)
MIRROR_VARIABLE = "ASKANCE_PORTRAITS_URL"
MAX_BYTES = 5_000_000
TRIES = 2


def fetch_portraits(folder: Path, progress: bool) -> Path:
    """Download the portraits that are missing or damaged, and give the path of a manifest."""
    rows = {f"{row['gender']}-{row['number']}": row for row in read_table(CHECKSUMS, ["sha256"]).rows}
    files = {folder / f"{subject}.jpg": row for subject, row in rows.items()}
    hashes = {path: hash_bytes(path.read_bytes()) for path in files if path.is_file()}
    lacking = [path for path, row in files.items() if hashes.get(path) != row["sha256"]]
    for path in tracked(lacking, "Downloading portraits", progress):
        write_file(path, _download(files[path]))
    lines = "".join(f"{subject}.jpg,{subject},{row['gender']}\n" for subject, row in rows.items())
    write_file(folder / "manifest.csv", f"image,subject,gender\n{lines}".encode())
    return folder / "manifest.csv"


def _download(row: Row) -> bytes:
    """Try each address in turn, until one gives a file with the right checksum."""
    mirror = os.environ.get(MIRROR_VARIABLE)
    errors = {}
    for home in [mirror.rstrip("/")] * TRIES if mirror else HOMES * TRIES:
        url = f"{home}/{row['gender']}/512/{row['number']}.jpg"
        try:
            with httpx2.stream("GET", url, timeout=30, follow_redirects=True) as response:
                data = next(response.raise_for_status().iter_bytes(MAX_BYTES), b"")
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            errors[url] = format_error(error)
            continue
        if hash_bytes(data) == row["sha256"]:
            return data
        errors[url] = "the checksum does not match"
    tried = "; ".join(f"{url}: {error}" for url, error in errors.items())
    raise AskanceError(
        f"A portrait could not be downloaded ({tried}). Run again to resume, or set {MIRROR_VARIABLE} to a mirror."
    )
