"""Recognises the metadata file of an imagefolder."""

import re
from contextlib import suppress
from pathlib import Path

from askance.core.errors import InputError
from askance.files import parquet
from askance.files.parquet import is_parquet
from askance.files.tables import MAX_BYTES, column_name, read_table
from askance.files.text import decode_text, read_bytes

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")
FILE_NAME = "file_name"
FILE_NAME_HEADER = re.compile(r'\bfile_name\b|(?:^|[,;\t|"\r]) *file[ -]name *(?:$|[,;\t|"\r])', re.I | re.M)


def is_metadata(path: Path) -> bool:
    """Tell whether a file is an imagefolder's metadata, and not another table of that name."""
    if path.name.lower() in METADATA:
        with suppress(InputError):  # Then the folder is read as one of images, with a warning that names this file.
            if is_parquet(path):
                return FILE_NAME in parquet.read_schema(path)
            return bool(file_name_column(path))
    return False


def file_name_column(path: Path) -> str:
    """Give the file's own spelling of `file_name`, such as `file name`. It is empty if there is none."""
    data = read_bytes(path, MAX_BYTES)
    try:
        text = decode_text(data, path).text
    except InputError:  # It may be the metadata all the same, and reading it will then name the fault.
        text = data.decode("ascii", "replace").replace("\0", "")
    header = FILE_NAME_HEADER.search(text)
    return column_name(header[0].strip(',;|"')) if header else ""


def is_only_metadata(path: Path) -> bool:
    """Tell whether a file is an imagefolder's metadata, and not also a manifest."""
    return is_metadata(path) and "image" not in read_table(path, [file_name_column(path)], skip_nested=True).columns
