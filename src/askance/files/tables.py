"""The one table reader: CSV, TSV, Excel and JSONL, as people really save them. Every cell stays text."""

import csv
import io
import json
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from itertools import chain, count, islice, zip_longest
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_NAME
from askance.core.text import duplicates, join_words
from askance.files.text import decode_text, read_bytes, syntax_hint

MAX_BYTES = 50_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 200
MAX_LINES, MAX_LINE_LENGTH, MAX_CELLS_IN_ROW = 2_000_000, 2_000_000, 16_384
"""These count what is empty too. A spreadsheet may save a million empty rows, or this many cells in each."""
MAX_DEPTH = 20
HEADER_WITHIN = 50
DELIMITERS = ",;\t|"
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SPACED_SUFFIXES = (".txt", ".dat")
"""Such a table may also have spaces between its cells."""
FILE_WITH_SUFFIX = re.compile(r".+\.[A-Za-z]{3,4}")
FORMULA = r"^('*(?:[\x00- ]*[=+\-@]|[\t\r]))"
ESCAPED_FORMULA = f"^'{FORMULA[1:]}"
"""Askance writes an apostrophe before what a spreadsheet would run, and drops it again on reading."""
SPELLINGS = {"favorable": "favourable", "unfavorable": "unfavourable"}

Line = tuple[int, Sequence[str]]
"""A row's number, as a spreadsheet shows it, and its cells."""
Headers = Sequence[Sequence[str]]
"""Sets of columns, any one of which makes a header. The first is preferred.

A name that starts with `*` stands for the first column that ends in the rest.
"""
SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_UNPACKED_BYTES = 250_000_000
MAX_CELLS = 20_000_000
FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)>')


class MissingColumnError(InputError):
    """A table lacks a column that was required."""


class TooManyRowsError(InputError):
    """A table is over the limit of rows."""


@dataclass(frozen=True)
class Row:
    """One row of a table, numbered as a spreadsheet shows it. A column that it lacks reads as empty."""

    number: int
    cells: Mapping[str, str]
    uncleaned: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The cells that `clean` changed, as they were."""

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def as_written(self, column: str) -> str:
        """Give a cell letter for letter, as a path needs."""
        return self.uncleaned.get(column, self[column])

    @property
    def origin(self) -> str:
        """What an error calls it."""
        return f"row {self.number}"


@dataclass(frozen=True)
class Table:
    """A table's column names and rows, and any warnings from reading it."""

    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    warnings: tuple[str, ...] = ()
    nested: tuple[str, ...] = ()
    """The columns that were skipped, since they hold lists or objects."""
    found_by: Sequence[str] = ()
    """The set of columns by which its header was found."""


def read_table(
    path: Path,
    required: Sequence[str] = (),
    skip_nested: bool = False,
    any_of: Headers = (),
    lists: Sequence[str] = (),
    without: Container[str] = (),
) -> Table:
    """Read a table in the format that its suffix names, or else as CSV.

    Its header is the first row that names every `required` column, and every column of one of the sets in `any_of`.
    A column of JSON that holds lists or objects is an error, unless it is to be skipped, or kept among `lists`.
    In separated text, a row whose first cell is in `without` is passed over, and does not count towards the limit.
    """
    headers = [(*required, *columns) for columns in any_of] or [tuple(required)]
    data = read_bytes(path, MAX_BYTES)
    warnings: tuple[str, ...] = ()
    if path.suffix.lower() in SUFFIXES:
        sheets = {repr(name): enumerate(rows, start=1) for name, rows in read_sheets(path, data).items()}
        table = _under_header(path, sheets, headers, "sheets")
    else:
        text, warnings = decode_text(data, path, "Save it as UTF-8 or, if it is a workbook, end its name in .xlsx.")
        text = text.rstrip("\x1a")  # DOS ends a file with it.
        if (lines := max(text.count("\n"), text.count("\r"))) > MAX_LINES:
            raise InputError(f"{path} has {lines:,} lines; the limit is {MAX_LINES:,}, with the empty ones.")
        if path.suffix.lower() in JSON_SUFFIXES:
            table = _json_rows(path, text, headers, skip_nested, lists)
        else:
            table = _separated_rows(path, text, headers, without)
    if not table.rows:
        raise InputError(f"{path} has a header and no rows.")
    return replace(table, warnings=warnings)


def read_known_columns(path: Path, required: Sequence[str], known: Sequence[str], any_of: Headers = ()) -> Table:
    """Read a table whose columns are all ours. A misspelt one would be lost unnoticed, so it is refused."""
    table = read_table(path, required, any_of=any_of)
    names = dict(zip(table.columns, checked_columns(path, [c.replace(" ", "_") for c in table.columns]), strict=True))
    others = [name for name in names.values() if name not in known]
    for name in others:
        if close := get_close_matches(name, set(known) - set(names.values()), n=1, cutoff=0.7):
            raise InputError(f"{path} has the unknown column {name!r}. Did you mean {close[0]!r}?")
    rows = tuple(Row(row.number, {names[name]: cell for name, cell in row.cells.items()}) for row in table.rows)
    ignored = [f"In {path.name}, these columns are not used: {join_words(map(repr, others))}."] if others else []
    return Table(tuple(names.values()), rows, (*table.warnings, *ignored))


def clean(cell: str) -> str:
    """Give one form to text that looks the same: composed accents, plain line ends, no blanks around it."""
    if cell.isascii() and cell.isprintable() and "'" not in cell:  # As most are.
        return cell.strip()
    text = unicodedata.normalize("NFC", cell).replace("\r\n", "\n").replace("\r", "\n").replace("\xa0", " ")
    return re.sub(ESCAPED_FORMULA, r"\1", re.sub("[\ufeff\u200b\u2060]", "", text).strip()).lstrip()


def column_name(cell: str) -> str:
    """Give the usual form of a column's name: lower case, single spaces and British spelling."""
    name = " ".join(clean(cell).casefold().split())
    return SPELLINGS.get(name, name)


def _separated_rows(path: Path, text: str, headers: Headers, without: Container[str]) -> Table:
    """Read text with any usual separator. Spaces come last, since they also part the words of a cell."""
    for number, line in enumerate(text.splitlines(), start=1):
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(f"{path}, line {number}, has {len(line):,} characters; the limit is {MAX_LINE_LENGTH:,}.")
    splits = {repr(delimiter): _csv_lines(path, text, delimiter, without) for delimiter in DELIMITERS}
    try:
        return _under_header(path, splits, headers, "separators")
    except MissingColumnError:
        if path.suffix.lower() in SPACED_SUFFIXES:
            with suppress(MissingColumnError):
                return _spaced_rows(path, text, headers, without)
        raise


def _spaced_rows(path: Path, text: str, headers: Headers, without: Container[str]) -> Table:
    """Read a table with spaces between its cells. As in CelebA, a first column of files may have no name."""
    trimmed = "\n".join(line.strip() for line in re.split("\r\n|\r|\n", text.replace("\xa0", " ")))
    lines = (line for line in _csv_lines(path, trimmed, " ", without) if line[1])
    top = list(islice(lines, HEADER_WITHIN))
    first = next((place for place, (_, cells) in enumerate(top) if FILE_WITH_SUFFIX.fullmatch(cells[0])), 0)
    if first:
        number, names = top[first - 1]
        cells = top[first][1]
        if len(cells) == len(names) + 1 and "image" not in map(column_name, names):
            top[first - 1] = number, ["image", *names]
        elif len(cells) != len(names):
            counts = f"row {number} has {len(names)} names, and the next has {len(cells)} cells"
            raise InputError(f"{path} has spaces between its cells, but {counts}. Quote any that holds a space.")
    table = _under_header(path, {"' '": chain(top, lines)}, headers, "separators")
    # Nothing shows which cell is the empty one, so the later values would land in the wrong columns.
    short = [f"{row.origin} has too few cells" for row in table.rows if len(row.cells) < len(table.columns)]
    raise_problems(f"{path} has spaces between its cells, so each needs a value, such as n/a", short)
    return table


def _csv_lines(path: Path, text: str, delimiter: str, without: Container[str]) -> Iterator[Line]:
    source = io.StringIO(text, newline="")
    split = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    # Strict, because a quotation mark left open would otherwise swallow the following rows unnoticed.
    reader = split(source, strict=True)
    for number in count(1):
        start = source.tell()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            line = text[start : source.tell()].rstrip("\r\n")
            if line.count('"') % 2 or re.search("[\r\n]", line) or len(line) > csv.field_size_limit():
                hint = "Look for a quotation mark that is not closed."
                raise InputError(f"{path}, row {number}, cannot be read ({error}). {hint}") from error
            cells = next(split([line]))  # Only text after a closing quotation mark.
        if cells is None:
            return
        if len(cells) > MAX_CELLS_IN_ROW:
            raise InputError(f"{path}, row {number}, has {len(cells):,} cells; the limit is {MAX_COLUMNS} columns.")
        if not cells or cells[0] not in without:
            yield number, cells


def _under_header(path: Path, candidates: Mapping[str, Iterator[Line]], headers: Headers, kind: str) -> Table:
    """Read the table from the one candidate that has a header. `kind` says whether they are sheets or separators."""
    # Each candidate's lines are read only as far as its header, since the wrong separator may fail further down.
    seen: dict[str, list[Line]] = {name: [] for name in candidates}
    unreadable: list[InputError] = []
    for header in headers:
        found: dict[str, tuple[list[str], Iterator[Line]]] = {}
        for name, unread in candidates.items():
            lines, seen[name] = chain(seen[name], unread), []
            try:
                for line in islice(lines, HEADER_WITHIN):
                    seen[name].append(line)
                    names = [column_name(cell) for cell in line[1]]
                    if _found_by(header, names) is not None:
                        found[name] = names, lines
                        break
            except InputError as error:  # With the wrong separator, sound quoting looks broken.
                unreadable.append(error)
        if not found:
            continue
        is_one_column = all(sum(map(bool, names)) == 1 for names, _ in found.values())
        # A table of one column reads the same under each separator.
        if len(found) > 1 and not (kind == "separators" and is_one_column):
            raise InputError(f"{path} holds a table under each of the {kind} {join_words(found)}. Keep one.")
        names, rest = next(iter(found.values()))
        columns = checked_columns(path, [name for name in names if name])
        return Table(columns, _rows(path, names, rest), found_by=_found_by(header, names) or ())
    if unreadable and len(unreadable) == len(candidates):
        raise unreadable[0]
    top_rows = [[column_name(cell) for cell in cells if clean(cell)] for _, cells in chain(*seen.values())]
    closest = max(top_rows, key=lambda names: (len(set(headers[0]) & set(names)), len(names)), default=[])
    raise _missing_columns(path, min(headers, key=len), closest)


def _found_by(header: Sequence[str], names: Sequence[str]) -> tuple[str, ...] | None:
    """Give the name of each of a header's columns among these, or None if one is missing."""
    found = []
    for wanted in header:
        # Under the wrong separator a whole line is one name, so `*` stands only for letters, digits and the like.
        pattern = r"[\w -]+" + re.escape(wanted[1:]) if wanted.startswith("*") else re.escape(wanted)
        matching = [name for name in names if re.fullmatch(pattern, name)]
        if not matching:
            return None
        found.append(matching[0])
    return tuple(found)


def _rows(path: Path, names: Sequence[str], lines: Iterable[Line]) -> tuple[Row, ...]:
    """Read the lines under a header, in which an empty name marks a column to skip."""
    rows: list[Row] = []
    problems = []
    width = max(index for index, name in enumerate(names) if name) + 1
    for number, raw in lines:
        if not any(raw):
            continue
        cells = [cell and clean(cell) for cell in raw]
        if not any(cells) or all(column_name(cell) == name for cell, name in zip_longest(cells, names, fillvalue="")):
            continue  # An empty row, or the header again where two files were joined.
        if extra := [cell for cell in cells[width:] if cell]:
            hint = "quote text that holds the separator"
            problems.append(f"row {number} has {extra[0]!r} beyond the last column; {hint}")
        uncleaned = {name: before for name, before, cell in zip(names, raw, cells, strict=False) if before != cell}
        rows.append(Row(number, {name: cell for name, cell in zip(names, cells, strict=False) if name}, uncleaned))
        check_row_count(path, len(rows))
    raise_problems(f"{path} has rows that do not fit its header", problems)
    return tuple(rows)


class _Number(str):
    """A JSON number, as it was written."""


def json_records(path: Path, text: str) -> Iterable[tuple[int, object]]:
    """Parse and number the lines of JSONL, or the items of a JSON list.

    An object becomes a tuple of pairs, a number stays text, and NaN and the infinities are missing values.
    """

    def parse(source: str, first_line: int) -> object:
        try:
            return json.loads(
                source, parse_int=_Number, parse_float=_Number, parse_constant=lambda _: None, object_pairs_hook=tuple
            )
        except json.JSONDecodeError as error:
            line, hint = first_line + error.lineno - 1, syntax_hint(source[error.pos :])
            raise InputError(f"{path}, line {line}, is not JSON: {error.msg}.{hint}") from error
        except RecursionError as error:
            raise InputError(f"{path}, line {first_line}, is nested too deeply.") from error

    if text.lstrip().startswith("[") and isinstance(whole := parse(text, 1), list):
        return enumerate(whole, start=1)
    lines = enumerate(re.split("\r\n|\r|\n", text.rstrip("\x1a")), start=1)
    return ((number, parse(line, number)) for number, line in lines if line.strip())


def _json_rows(path: Path, text: str, headers: Headers, skip_nested: bool, lists: Sequence[str]) -> Table:
    rows: list[Row] = []
    nested: set[str] = set()
    required = set(headers[0]).intersection(*headers)
    for number, record in json_records(path, text):
        pairs = record
        if isinstance(pairs, tuple):
            pairs = tuple((key, _as_json(value) if column_name(key) in lists else value) for key, value in pairs)
            nested |= {column_name(key) for key, value in pairs if isinstance(value, tuple | list)}
        if not isinstance(pairs, tuple) or (nested and not skip_nested) or nested & required:
            raise InputError(f"{path}, row {number}, must be one JSON object with no lists or objects inside.")
        names = checked_columns(path, [column_name(key) for key, _ in pairs])
        cells = {name: _json_cell(value) for name, (_, value) in zip(names, pairs, strict=True) if name not in nested}
        if any(cells.values()):
            texts = {name: value for name, (_, value) in zip(names, pairs, strict=True) if isinstance(value, str)}
            rows.append(Row(number, cells, {name: text for name, text in texts.items() if text != cells.get(name)}))
            check_row_count(path, len(rows))
    present = dict.fromkeys(name for row in rows for name in row.cells if name not in nested)
    columns = checked_columns(path, list(present))
    for header in headers:
        if (found_by := _found_by(header, columns)) is not None:
            return Table(columns, tuple(rows), nested=tuple(sorted(nested)), found_by=found_by)
    raise _missing_columns(path, min(headers, key=len), columns)


def _as_json(value: object, depth: int = 0) -> object:
    """Write a list or an object of `json_records` as JSON again. Any other value, or one too deep, stays."""
    if not isinstance(value, list | tuple) or depth > MAX_DEPTH:
        return value
    parts = []
    for item in value:
        key, inner = (f"{json.dumps(item[0])}: ", item[1]) if isinstance(value, tuple) else ("", item)
        is_written = isinstance(inner, list | tuple | _Number)
        if not isinstance(text := _as_json(inner, depth + 1) if is_written else json.dumps(inner), str):
            return value
        parts.append(key + text)
    return ("[{}]" if isinstance(value, list) else "{{{}}}").format(", ".join(parts))


def _json_cell(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value)
    return clean(text.encode("utf-8", "replace").decode("utf-8"))


def checked_columns(path: Path | str, names: Sequence[str]) -> tuple[str, ...]:
    """Give a table's column names, or raise if they are too many, or one is too long or repeated."""
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has {len(names):,} columns; the limit is {MAX_COLUMNS}.")
    if len(longest := max(names, key=len, default="")) > MAX_NAME:
        raise InputError(f"{path} has a column's name of {len(longest):,} characters; the limit is {MAX_NAME}.")
    if repeated := duplicates(map(repr, names)):
        raise InputError(f"{path} has more than one column named {join_words(repeated)}.")
    return tuple(names)


def check_row_count(path: Path | str, rows: int) -> None:
    """Raise if a table has too many rows."""
    if rows > MAX_ROWS:
        raise TooManyRowsError(f"{path} has too many rows; the limit is {MAX_ROWS:,}.")


def _missing_columns(path: Path, required: Sequence[str], present: Sequence[str]) -> InputError:
    missing = join_words(repr(name) for name in required if name not in present)
    header = join_words((repr(name[:40]) for name in present), 10) or "nothing"
    hint = f"The likeliest header in its first {HEADER_WITHIN} rows has {header}."
    if path.suffix.lower() not in (".csv", ".tsv", *JSON_SUFFIXES, *SUFFIXES):
        hint += " It was read as CSV. If it is JSON, its name must end in .jsonl."
    return MissingColumnError(f"{path} has no column {missing}. {hint}")


def read_sheets(path: Path, data: bytes) -> dict[str, Iterator[list[str]]]:
    """Read each sheet's rows from its first, empty ones included."""
    import fastexcel

    try:
        if zipfile.is_zipfile(io.BytesIO(data)):
            _check_size(path, zipfile.ZipFile(io.BytesIO(data)))
        workbook = fastexcel.read_excel(data)
        frames = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in workbook.sheet_names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        causes = "it is damaged, has a password, or is text, whose name must end in .csv"
        raise InputError(f"{path} is not a workbook that can be read: {causes}.") from error
    return {name: ([cell or "" for cell in row] for row in frame.iter_rows()) for name, frame in frames.items()}


def _check_size(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse a workbook that is small only on disk."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB.")
    # A sheet is loaded as one rectangle, so a single stray value far away would exhaust the memory.
    for name in archive.namelist():
        if name.startswith("xl/worksheets/"):
            column, row = b"", 0
            for cell in FILLED_CELL.finditer(archive.read(name)):
                column, row = max(column, cell[1], key=_column_number), max(row, int(cell[2]))
            if _column_number(column) * row > MAX_CELLS:
                raise InputError(
                    f"{path} has a sheet with values as far as column {column.decode()} and row {row:,}; "
                    f"the limit is {MAX_CELLS:,} cells. Look for a stray value."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
