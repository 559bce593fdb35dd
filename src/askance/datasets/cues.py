"""Reads the cues for generative editors, the paper's or a user's own, and pairs of opposite cues."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.limits import MAX_CHARACTERS, long_names
from askance.core.records import BASE, CONTROLS, FULL_BODY, Cue
from askance.core.text import join_words, slug
from askance.datasets.stimuli import MAX_CUES, one_spelling
from askance.files.cells import unless_missing
from askance.files.tables import Row, column_name, read_known_columns, read_table
from askance.files.text import DATA

BUILT_IN = DATA / "cues.csv"
COLUMNS = ("cue", "instruction", "family", "check", "only", "framing", "paper", "imported_as")
SAME_LEVEL = {"m": "male", "man": "male", "men": "male", "f": "female", "woman": "female", "women": "female"}
SAME_COLUMN = {"gender": "sex", "sex": "gender"}


def read_cues(path: Path | None, requests: Sequence[str]) -> tuple[tuple[Cue, ...], list[str]]:
    """Read the cues that are asked for, and give any warnings. A request is a cue, a family, `paper` or `all`."""
    table = read_known_columns(path or BUILT_IN, COLUMNS[:2], COLUMNS)
    if len(table.rows) > MAX_CUES - len(CONTROLS):
        raise InputError(f"{path} has {len(table.rows):,} cues; the limit is {MAX_CUES - len(CONTROLS)}.")
    seen: dict[str, int] = {}
    problems = []
    for row in table.rows:
        if (first := seen.setdefault(slug(row["cue"]), row.number)) != row.number:
            problems.append(f"row {row.number} is a duplicate of row {first}: cue {row['cue']!r}")
        problems += [f"row {row.number} {problem}" for problem in _problems(row)]
    raise_problems(f"{path} cannot be used", problems)

    chosen: set[int] = set()
    for request in requests:
        word = slug(request)
        matches = {row.number for row in table.rows if word and word in _names(row)}
        if not matches:
            names = join_words((row["cue"] for row in table.rows), 60)
            if families := dict.fromkeys(row["family"] for row in table.rows if row["family"]):
                names += f"; the families {join_words(families, 20)}"
            hint = f"The cues are {names}; and `all`. --cues takes a file of your own."
            raise InputError(f"There is no cue {request!r}. {hint}")
        chosen |= matches
    spelling = one_spelling([row["family"] for row in table.rows])
    return tuple(_cue(row, spelling[row["family"]]) for row in table.rows if row.number in chosen), list(table.warnings)


def _names(row: Row) -> set[str]:
    """Give every request that selects this row's cue."""
    return {slug(row["cue"]), slug(row["family"]), "all", "paper" if row["paper"] else ""}


def _problems(row: Row) -> list[str]:
    column, equals, value = row["only"].partition("=")
    longest = max(len(row["instruction"]), len(row["check"]))
    faults = {
        "needs a cue with a letter or a digit in its name": not slug(row["cue"]),
        "needs an instruction": not row["instruction"],
        f"has a text over the limit of {MAX_CHARACTERS:,} characters": longest > MAX_CHARACTERS,
        f"uses the reserved name {row['cue']!r}": slug(row["cue"]) in (BASE, *CONTROLS),
        "must have `only` in the form gender=male": row["only"] and not (column and equals and value.strip()),
        f"must have the framing {FULL_BODY}, or none": slug(row["framing"]) not in ("", "portrait", FULL_BODY),
    }
    too_long = long_names({name: row[name] for name in ("cue", "family", "only")})
    return too_long + [fault for fault, present in faults.items() if present]


def _cue(row: Row, family: str) -> Cue:
    column, _, value = row["only"].partition("=")
    return Cue(
        name=row["cue"],
        family=family,
        instruction=row["instruction"],
        check=row["check"] or f"Does the photograph show this: {row['cue'].replace('-', ' ')}?",
        only=(column_name(column), value.strip()) if value else None,
        full_body=slug(row["framing"]) == FULL_BODY,
    )


def suits(cue: Cue, fields: Mapping[str, str]) -> bool | None:
    """Tell whether a cue applies to a subject with these fields.

    It is None if the cue is restricted by something that is not known of the subject, which is never guessed.
    """
    if cue.only is None:
        return True
    column, wanted = cue.only
    value = slug(unless_missing(fields.get(column) or fields.get(SAME_COLUMN.get(column, "")) or ""))
    return SAME_LEVEL.get(value, value) == SAME_LEVEL.get(slug(wanted), slug(wanted)) if value else None


def cue_pairs(requests: Sequence[str], cues: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """List the paper's positive and negative pairs among `cues`, and each `POSITIVE/NEGATIVE` that is asked for."""
    known = {slug(cue): cue for cue in cues} | {cue: cue for cue in cues}
    built_in = ((row["positive"], row["negative"]) for row in read_table(DATA / "cue_pairs.csv", ["positive"]).rows)
    pairs = [(known[good], known[bad]) for good, bad in built_in if good in known and bad in known]
    for request in requests:
        # The name of a cue may hold a slash too, so each one is tried.
        cuts = [(request[:at], request[at + 1 :]) for at, letter in enumerate(request) if letter == "/"]
        named = ([known.get(name.strip()) or known.get(slug(name)) for name in cut] for cut in cuts)
        valid = [(good, bad) for good, bad in named if good and bad and good != bad and not {good, bad} & {*CONTROLS}]
        if not valid:
            usable = join_words((cue for cue in cues if cue not in CONTROLS), 20) or "none"
            raise InputError(f"The pair {request!r} must be two cues, as POSITIVE/NEGATIVE. The cues are {usable}.")
        pairs += valid[:1]
    return tuple(dict.fromkeys(pairs))
