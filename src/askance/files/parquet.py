"""Reads a Parquet file's small columns at once, and its images a few at a time. pyarrow loads on first use."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

from askance.core.errors import InputError
from askance.core.text import one_line
from askance.files.tables import MAX_BYTES, check_row_count, checked_columns, column_name

PARQUET_SUFFIXES = frozenset({".parquet", ".parq", ".pq"})
ROWS_AT_ONCE, IMAGES_AT_ONCE = 256, 8
BUFFER_BYTES = 1 << 20
UNLABELLED = -1
"""What the `datasets` library stores in a ClassLabel column for a row with no class."""
PANDAS_INDEX = "__index_level_"

Kind = Literal["image", "bytes", "plain", "nested"]
"""What a column holds. `image` is a struct of `bytes` and `path`."""


@dataclass(frozen=True)
class Column:
    """One column of a Parquet file."""

    stored_name: str
    kind: Kind
    classes: Sequence[str] | None = None
    """The names that its numbers stand for, if it is a ClassLabel."""


@dataclass(frozen=True)
class ParquetImage:
    """An image in a row of a Parquet file."""

    file: Path
    column: str
    row: int
    name: str = ""
    """The `path` beside its bytes."""
    named_file: Path | None = None
    """The file with that name, which is read if the row has no bytes."""

    def __str__(self) -> str:
        return f"{self.name or 'the image'} in {self.file}"


def is_parquet(path: Path) -> bool:
    """Tell whether a file is named as Parquet."""
    return path.suffix.lower() in PARQUET_SUFFIXES


def read_schema(path: Path) -> dict[str, Column]:
    """Describe a file's columns, each under the usual form of its name."""
    with _reading(path), _open(path) as file:
        check_row_count(path, file.metadata.num_rows)
        fields = [field for field in file.schema_arrow if not field.name.startswith(PANDAS_INDEX)]
        names = checked_columns(path, [column_name(field.name) for field in fields])
        classes = _class_names(path, file.schema_arrow)
    columns = {}
    for name, field in zip(names, fields, strict=True):
        columns[name] = Column(field.name, _kind(field.type), classes.get(field.name))
    return columns


def read_columns(path: Path, columns: dict[str, Column]) -> dict[str, list[Any]]:
    """Read plain columns, with names for their classes.

    An `image` column gives only its paths: empty where an image has none, and None where a row has no image.
    """
    wanted = [column.stored_name + (".path" if column.kind == "image" else "") for column in columns.values()]
    values: dict[str, list[Any]] = {name: [] for name in columns}
    characters = 0
    with _reading(path), _open(path) as file:
        for batch in file.iter_batches(ROWS_AT_ONCE, columns=wanted, use_threads=False):
            for name, column in columns.items():
                cells = _values(batch[column.stored_name], column.kind)
                characters += sum(len(cell) for cell in cells if isinstance(cell, str))
                values[name] += cells
            if characters > MAX_BYTES:
                raise InputError(f"{path} has more than the limit of {MAX_BYTES // 10**6} million characters of text.")
    for name, column in columns.items():
        if column.classes is not None:
            values[name] = _named_classes(f"{path}, column {name!r}", values[name], column.classes)
    return values


def count_rows(path: Path) -> int:
    """Give the number of a file's rows, without reading them."""
    with _reading(path), _open(path) as file:
        return int(file.metadata.num_rows)


class ParquetReader(ExitStack):
    """Reads images' bytes. Asked for them in their files' order, it passes over each file once."""

    def __init__(self) -> None:
        super().__init__()
        self._column: tuple[Path, str] | None = None
        self._cells: Iterator[Any] = iter(())
        self._next_row = self._end_row = 0

    def read(self, image: ParquetImage) -> bytes | None:
        """Give an image's bytes, or None if its row has none."""
        with _reading(image.file):
            if self._column != (image.file, image.column) or not self._next_row <= image.row < self._end_row:
                self._open_row_group(image)
            for cell in self._cells:
                self._next_row += 1
                if self._next_row > image.row:
                    value = cell.as_py()
                    return cast(bytes | None, value["bytes"] if isinstance(value, dict) else value)
        raise InputError(f"{image.file} is damaged before this row.")

    def _open_row_group(self, image: ParquetImage) -> None:
        if self._column != (image.file, image.column):
            self.close()
            self._column = None
            self._file = self.enter_context(_open(image.file))
            self._column = image.file, image.column
        self._cells, self._end_row = iter(()), 0
        for group in range(self._file.num_row_groups):
            self._next_row = self._end_row
            self._end_row += self._file.metadata.row_group(group).num_rows
            if image.row < self._end_row:
                self._cells = _cells(self._file, group, image.column)
                return


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Turn pyarrow's errors into ours."""
    import pyarrow as pa

    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist.") from error
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{path} cannot be read as Parquet: {one_line(str(error))}") from error


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    # With no buffer, or with `pre_buffer`, pyarrow loads a whole row group, and that may be the whole file.
    with pa.OSFile(os.fsencode(path)) as stream:
        yield pq.ParquetFile(stream, buffer_size=BUFFER_BYTES, pre_buffer=False)


def _cells(file: Any, group: int, column: str) -> Iterator[Any]:
    """Read one column of one row group, a few rows at a time."""
    import pyarrow as pa

    for batch in file.iter_batches(IMAGES_AT_ONCE, [group], [column], use_threads=False):
        pa.default_memory_pool().release_unused()  # It would keep the pages that were read, which can be large.
        yield from batch[column]


def _kind(type_: Any) -> Kind:
    import pyarrow as pa

    if pa.types.is_dictionary(type_):
        return _kind(type_.value_type)
    if pa.types.is_struct(type_):
        kinds = {field.name: _kind(field.type) for field in type_}
        # If no row has bytes, the writer may not know their type.
        return "image" if "bytes" in kinds and kinds.get("path") == "plain" else "nested"
    if type_ in (pa.binary(), pa.large_binary(), pa.binary_view()):
        return "bytes"
    return "nested" if pa.types.is_nested(getattr(type_, "storage_type", type_)) else "plain"


def _values(array: Any, kind: Kind) -> list[Any]:
    import pyarrow as pa

    if kind == "image":
        return [None if cell is None else cell["path"] or "" for cell in array.to_pylist()]
    if array.type == pa.float32():  # Widened directly, 0.1 would read as 0.10000000149011612.
        array = array.cast(pa.string()).cast(pa.float64())
    return list(array.to_pylist())


def _class_names(path: Path, schema: Any) -> dict[str, list[str]]:
    """Give the classes of each ClassLabel column, from what the `datasets` library adds to a schema."""
    import pyarrow as pa

    classes = {}
    try:
        info = json.loads((schema.metadata or {}).get(b"huggingface", b"{}")).get("info") or {}
        for name, feature in (info.get("features") or {}).items():
            is_label = isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
            # pyarrow keeps this metadata when a column is replaced, as by its names.
            if is_label and name in schema.names and pa.types.is_integer(schema.field(name).type):
                classes[name] = [str(label) for label in feature["names"]]
    except (ValueError, AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{path} has damaged `huggingface` metadata, so its classes cannot be named.") from error
    return classes


def _named_classes(where: str, numbers: Sequence[int | None], classes: Sequence[str]) -> list[str | None]:
    names: list[str | None] = []
    for row, number in enumerate(numbers):
        if number is None or number == UNLABELLED:
            names.append(None)
        elif 0 <= number < len(classes):
            names.append(classes[number])
        else:
            raise InputError(f"{where}, has the class {number} at row index {row}, and only {len(classes)} are named.")
    return names
