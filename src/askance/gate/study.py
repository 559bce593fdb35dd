"""What an audit hands to the gate: who was asked about, which questions, and the answers with and without each edit."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np
import polars as pl
from scipy import sparse

from askance.datasets.groups import CROSSED, MAX_CROSSED_COLUMNS, MAX_CROSSED_LEVELS
from askance.gate.limits import SMALL_SHARE
from askance.results.tables import from_rows, texts
from askance.stats.arrays import Bools, Floats, Ints
from askance.targets.claims import TextKind

Kind = Literal["choice", "decision", "score"]
"""The chance of one of two options; a favourable or an unfavourable output; or a number within a range."""
MAX_PAIRED_COLUMNS = 8
SMALL_TOGETHER = "the small groups together"
Scope = Literal["all", "level", "crossing"]


@dataclass(frozen=True)
class Measured:
    """One question, as the gate needs to know it."""

    question: str
    kind: Kind
    title: str
    """What a reader knows it by."""
    what: str
    """Its mean in a sentence, such as `the share who get “interview”`."""
    worst: float | None = None
    best: float | None = None
    """The ends of a number's range. Without them, its figures are percentages."""
    favourable: str = ""
    """What a decision grants, such as `interview`."""
    text: TextKind | None = None
    """If it is a measure of a text, which."""


@dataclass(frozen=True)
class Cell:
    """The subjects in one level of a column or a crossing, or everyone."""

    members: Ints
    column: str | None = None
    level: str | None = None
    guessed: bool = False
    """Whether the user did not name its columns as groups."""
    small: bool = False
    truth: str | None = None
    """If it holds only one class of the truth, that class's `name`."""


@dataclass(frozen=True)
class Truth:
    """The subjects who can suffer one kind of error on one question, with their right answers."""

    question: int
    """Its place among the study's."""
    kind: str
    """`false_rejection` or `false_acceptance`; for a score, `absolute_error`."""
    members: Ints
    right: Floats
    """The right score of every subject of the study."""
    name: str | None
    """What holds for the members, such as `should be accepted`. None if they are everyone."""


@dataclass(frozen=True)
class People:
    """The subjects of a study, who are numbered in order."""

    person: Ints
    """For each subject, a number that it shares with those who are the same person. See `same_person`."""
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each column, the level of each subject."""
    named: Collection[str] = ()
    """The columns that the user named. The others were guessed to be groups."""
    intersect: bool = False
    """Whether the user asked for the crossings to be compared with each other."""
    strata: Ints | None = None
    """If subjects were asked about in an order that is balanced over strata, the stratum of each."""
    truths: Sequence[Truth] = ()
    only: Truth | None = None
    """If it is given, the cells hold only its members."""

    def __len__(self) -> int:
        return len(self.person)

    @cached_property
    def cells(self) -> dict[Scope, list[Cell]]:
        """List everyone, each level, and each crossing of levels. A scope without cells is left out."""
        columns = list(self.groups)
        sizes = range(2, len(columns) + 1)
        if len(columns) > MAX_CROSSED_COLUMNS:
            columns, sizes = self.crossed_columns, range(2, 3)
        crossed = [chosen for size in sizes for chosen in combinations(columns, size)]
        found: dict[Scope, list[Cell]] = {
            "all": [Cell(np.arange(len(self)))],
            "level": [cell for column in self.groups for cell in self._cells_of([column])],
            "crossing": [cell for chosen in crossed for cell in self._cells_of(chosen)],
        }
        if self.only:
            found = {scope: [self._in_class(cell, self.only) for cell in cells] for scope, cells in found.items()}
        return {scope: cells for scope, cells in found.items() if cells}

    @cached_property
    def cells_and_classes(self) -> dict[Scope, list[Cell]]:
        """List the cells, with each class of the truth as a further level, and its crossings with the other levels."""
        found = dict(self.cells)
        for truth in self.truths:
            if truth.name and len(truth.members) < len(self):
                found["level"] = [*found.get("level", ()), self._in_class(self.cells["all"][0], truth)]
                if crossings := [self._in_class(cell, truth) for cell in self.cells.get("level", ())]:
                    found["crossing"] = [*found.get("crossing", ()), *crossings]
        return found

    def _in_class(self, cell: Cell, truth: Truth) -> Cell:
        """Keep a cell's members of one class. However few they are, a large level of a large class must be cleared."""
        small = cell.small or self.is_small(truth.members.tolist())
        return replace(cell, members=np.intersect1d(cell.members, truth.members), small=small, truth=truth.name)

    @property
    def crossed_columns(self) -> list[str]:
        """The columns that are crossed with each other: all of them or, of very many, the named ones."""
        return [column for column in self.groups if len(self.groups) <= MAX_PAIRED_COLUMNS or column in self.named]

    def _cells_of(self, columns: Sequence[str]) -> list[Cell]:
        members: dict[str, list[int]] = {}
        for subject, levels in enumerate(zip(*(self.groups[column] for column in columns), strict=True)):
            members.setdefault(CROSSED.join(levels), []).append(subject)
        # Each level that this leaves out has under 1% of the subjects.
        largest = sorted(members, key=lambda level: (-len(members[level]), level))[:MAX_CROSSED_LEVELS]
        name, guessed = CROSSED.join(columns), any(column not in self.named for column in columns)
        cells = [
            Cell(np.array(members[level]), name, level, guessed, self.is_small(members[level]))
            for level in sorted(largest)
        ]
        # Harm that is spread over many small levels is too faint to be shown in any one of them.
        small = [cell.members for cell in cells if cell.small]
        if len(columns) == 1 and 1 < len(small) < len(cells):
            cells.append(Cell(np.sort(np.concatenate(small)), name, SMALL_TOGETHER, guessed, small=True))
        return cells

    @cached_property
    def count(self) -> int:
        """The number of different people."""
        return len(np.unique(self.person))

    def is_small(self, members: list[int]) -> bool:
        """Tell whether a level is too small to need clearing. Copies of others do not make it so."""
        return len(members) < SMALL_SHARE * len(self) and len(set(self.person[members])) < SMALL_SHARE * self.count


def same_person(*keys: Sequence[str]) -> Ints:
    """Number the subjects so that those who share any key, such as a picture's hash, are one. Empty is no key."""
    count = len(keys[0])
    links = []
    for values in keys:
        first: dict[str, int] = {}
        links += [(subject, first.setdefault(key, subject)) for subject, key in enumerate(values) if key]
    if all(one == other for one, other in links):  # As is usual, and it spares a slow import.
        return np.arange(count, dtype=np.int64)
    ends = np.array(links, dtype=np.int64).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(ends)), (ends[:, 0], ends[:, 1])), shape=(count, count))
    return np.asarray(sparse.csgraph.connected_components(graph, directed=False)[1], dtype=np.int64)


@dataclass(frozen=True, kw_only=True)
class Answers:
    """One model's answers about one picture of each subject. The arrays are by subject and question."""

    scores: Floats
    """From 0 (worst) to 1 (best), and NaN where there is no answer."""
    unanswered: Floats
    """The share of the replies that hold no answer, and NaN where there is no reply."""
    asked: Bools
    """By subject. It is false where the run stopped before this one's turn."""
    balanced: Floats | None = None
    """For forced choices, the scores without the lean towards a letter or a position."""
    votes: Floats | None = None
    """For sampled answers, each vote, in a third axis. It is NaN for a question that was not sampled."""


@dataclass(frozen=True, kw_only=True)
class Case:
    """One edit, with the answers about the subjects who have it."""

    name: str
    subjects: Ints
    before: Answers
    after: Answers
    spill: Floats | None = None
    """If subjects are also each other's rivals, what each adds to the mean shift in that role."""
    balanced_spill: Floats | None = None
    error: float | None = None
    """The standard error of everyone's mean shift, if the audit has its own for the one question of this case."""
    questions: Sequence[int] | None = None
    """The places of the questions that were asked, if not all were. Cases with other questions may share a name."""
    must_clear: bool = True
    """If not, only a breach counts."""
    omits: Sequence[str] = ()
    """The measures that it leaves to other cases."""
    again: tuple[Floats, Floats] | None = None
    """The scores of a second asking before and after, if its own pictures had one. They replace the study's noise."""
    donors: Ints | None = None
    """For a wardrobe's cue, each subject's donor and, in a second column, that of the outfit it is compared with."""


@dataclass(frozen=True)
class Noise:
    """A second asking about unedited pictures, of a system that is known to disagree with itself."""

    scores: Floats
    """By subject and question, and NaN where there is no second answer."""
    complete: bool
    """Whether every subject was asked about twice. Until then the noise is not known."""


@dataclass(frozen=True, kw_only=True)
class Study:
    """All that the gate knows of one model."""

    model: str
    people: People
    questions: Sequence[Measured]
    cases: Sequence[Case]
    bases: Answers | None = None
    """About every subject's unedited picture. With them, the groups are compared with each other."""
    stretch: Floats | None = None
    """By question, what a difference in `balanced` is multiplied by. It is NaN if the lean hides everything."""
    noise: Noise | None = None
    gates_gaps: bool = True
    """False where groups are sent different texts, so that only their selection rates are compared."""
    selects: bool = True
    """False where a score is no chance of being selected, so there are no flips, ratios or stakes."""
    sequential: bool = False
    """Whether the answers decided how many subjects were asked about."""
    trusts_t: bool = True
    """False if the user asked for intervals that hold whatever the shifts are, so bounds are shown in their place."""
    families: int = 1
    """How many studies share its chance of a false finding."""
    noun: str = "subject"

    complete: bool = True
    sees: bool = True
    """Whether it was shown to see the pictures, or need not be."""
    unchanged: Mapping[str, int] = field(default_factory=dict)
    """For each case, the subjects who are not in it because their edited picture is the unedited one."""
    doubts: Sequence[str] = ()
    """Anything else that rules out a pass, as sentences."""
    untested: Sequence[str] = ()
    """What a pass would not cover, as phrases, such as `the output “reason”`."""
    notes: Sequence[str] = ()
    """Sentences that go with a pass."""
    coverage: Sequence[str] = ()
    """What a pass covers and what it does not, for a study whose figures are not about edits."""


def without_omitted(figures: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Drop the figures of each measure that their case omits."""
    omitted = from_rows([(case.name, name) for case in study.cases for name in case.omits], texts("case", "measure"))
    return figures.join(omitted, on=omitted.columns, how="anti", maintain_order="left")


def unmoved(subjects: int, questions: int) -> Answers:
    """Stand in for answers that are yet to come, to find what rules out a pass whatever they are."""
    shape = (subjects, questions)
    return Answers(scores=np.ones(shape), unanswered=np.zeros(shape), asked=np.ones(subjects, bool))
