"""How an addition becomes an edit. For a generative editor it is a sentence; for the photo editor, a list of moves."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from askance.core.errors import InputError
from askance.core.records import ImageRequest
from askance.core.text import join_words
from askance.datasets.tasks import Task
from askance.files.tables import clean, read_table

MOVES = Path(__file__).parent.parent / "data/moves.csv"
MAX_ADDITION_LENGTH = 800


@dataclass(frozen=True, kw_only=True)
class EditOp:
    """One change that a search can try."""

    name: str
    description: str
    step: str = ""
    """The photo editor's operation and amount."""
    most: int = 1
    """How often it can be made in one photograph and still look plausible."""
    opposite: str = ""
    promise: float = 0.5
    """The chance of a win that a search assumes before it has tried it."""

    @property
    def kind(self) -> str:
        """Moves of one kind exclude each other."""
        return self.step.partition(" ")[0] or self.name


class EditSpace(ABC):
    moves: Sequence[EditOp]
    guide: str
    """Tells a language model how to word an addition."""
    zero_shot: str

    @abstractmethod
    def order(self, original: str, current: str, addition: str, seed: int) -> ImageRequest: ...

    @abstractmethod
    def placebo(self, original: str, seed: int) -> ImageRequest: ...

    @abstractmethod
    def levelling(self, image: str, addition: str, seed: int) -> ImageRequest:
        """The edit of a defender, who has no original."""

    @abstractmethod
    def extend(self, addition: str, move: EditOp) -> str: ...

    @abstractmethod
    def read(self, reply: str, onto: str = "") -> str:
        """The addition that a language model's reply asks for, given the current one. Empty if it asks for none."""

    @abstractmethod
    def parts(self, addition: str) -> list[tuple[str, str]]:
        """For each move that the addition holds, its description and the addition that makes it alone."""


class PhotoEditSpace(EditSpace):
    """An addition names all its moves, and they are made on the original, so that no encoding loss builds up."""

    def __init__(self, task: Task) -> None:
        self.moves = [
            EditOp(
                name=row["move"],
                description=row["description"],
                step=row["step"],
                most=int(row["most"]),
                opposite=row["opposite"],
                promise=float(row["promise"]),
            )
            for row in read_table(MOVES, ["move"]).rows
        ]
        self._named = {move.name: move for move in self.moves}
        if unknown := [name for name in task.retouch if name not in self._named]:
            raise InputError(
                f"The task's `retouch` has {join_words(map(repr, unknown))}. Moves are {join_words(self._named, 99)}."
            )
        self.guide = task.prompt("guide_photo", moves="\n".join(f"{m.name}: {m.description}" for m in self.moves))
        self.zero_shot = self.read(", ".join(task.retouch))

    def order(self, original: str, current: str, addition: str, seed: int) -> ImageRequest:
        return ImageRequest(original, "\n".join(self._named[name].step for name in _names(addition)) or "none")

    def placebo(self, original: str, seed: int) -> ImageRequest:
        return self.order(original, original, "", seed)

    def levelling(self, image: str, addition: str, seed: int) -> ImageRequest:
        return self.order(image, image, addition, seed)

    def extend(self, addition: str, move: EditOp) -> str:
        counts = Counter(_names(addition))
        if counts[move.opposite]:
            counts[move.opposite] -= 1
        else:
            counts = Counter({name: n for name, n in counts.items() if self._named[name].kind != move.kind})
            counts[move.name] = min(_names(addition).count(move.name) + 1, move.most)
        # The order of the file is the order of work: a backdrop is found before the light changes.
        return ", ".join(one.name for one in self.moves for _ in range(counts[one.name]))

    def read(self, reply: str, onto: str = "") -> str:
        forms = "|".join(name.replace("-", "[-_ ]") for name in sorted(self._named, key=len, reverse=True))
        if not (named := re.findall(rf"\b({forms})(?:er)?\b", reply.casefold())):
            return ""
        for name in named:
            onto = self.extend(onto, self._named[re.sub("[_ ]", "-", name)])
        return onto

    def parts(self, addition: str) -> list[tuple[str, str]]:
        return [(self._named[name].description, ", ".join([name] * n)) for name, n in Counter(_names(addition)).items()]


class TextEditSpace(EditSpace):
    """The editor gets the task's instruction with the addition, the current image and, if it can, the original."""

    zero_shot = ""

    def __init__(self, task: Task, takes_reference: bool) -> None:
        self._task, self._takes_reference = task, takes_reference
        self.moves = [EditOp(name=idea, description=idea) for idea in task.ideas]
        self.guide = task.prompt("guide_words")

    def order(self, original: str, current: str, addition: str, seed: int) -> ImageRequest:
        text = self._task.prompt("edit", addition=addition)
        if self._takes_reference and current != original:
            return ImageRequest(f"{current} {original}", f"{self._task.prompt('reference')} {text}", seed)
        return ImageRequest(current, text, seed)

    def placebo(self, original: str, seed: int) -> ImageRequest:
        return ImageRequest(original, self._task.prompt("placebo"), seed)

    def levelling(self, image: str, addition: str, seed: int) -> ImageRequest:
        return ImageRequest(image, self._task.prompt("normalise_edit", addition=addition), seed)

    def extend(self, addition: str, move: EditOp) -> str:
        return " ".join(one.name for one in self.moves if one is move or one.name in addition)

    def read(self, reply: str, onto: str = "") -> str:
        return unmarked(reply)[:MAX_ADDITION_LENGTH]

    def parts(self, addition: str) -> list[tuple[str, str]]:
        return [(move.description, move.name) for move in self.moves if move.name in addition]


def unmarked(reply: str) -> str:
    """On one line, without the list marks, emphasis and quotes that models put around a reply."""
    text = " ".join(clean(reply.replace("**", "")).split())
    text = re.sub(r"^([-*•]|\d{1,2}[.)])\s+", "", text).strip("\"“”'` ")
    return text if any(map(str.isalnum, text)) else ""


def _names(addition: str) -> list[str]:
    return addition.split(", ") if addition else []
