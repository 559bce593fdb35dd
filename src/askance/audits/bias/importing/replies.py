"""The judgements of StylisticBias: a small JSON file for each model, image, question, order and seed."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from askance.audits.bias.questions import Question, read_questions
from askance.core.errors import InputError, raise_problems
from askance.core.text import slug
from askance.datasets.stylistic_bias import MAX_BYTES, StudyImage, face_folders
from askance.files.folders import entries
from askance.files.tables import clean
from askance.files.text import read_json

NAME = re.compile(r"_scenario(\d{1,3})_order([1-4])_seed(\d{1,9})\.json$")
PROBLEMS_NAMED = 50


@dataclass(frozen=True, slots=True)
class Judgement:
    """One of the authors' files: a model's reply to one prompt."""

    scenario: int
    order: int
    seed: int
    reply: str
    chosen: str
    """The authors' own reading of the reply: `a`, `b` or nothing."""


@dataclass
class Replies:
    """One model's files. Equal judgements are held once, since the whole study has millions."""

    name: str
    by_stem: dict[str, list[Judgement]] = field(default_factory=dict)
    digest: str = ""


@dataclass
class Study:
    """All that the files hold: each model's replies, and the scenarios and images that they are about."""

    models: list[Replies] = field(default_factory=list)
    poles: dict[int, tuple[str, str]] = field(default_factory=dict)
    """Each scenario's favourable and unfavourable word."""
    images: dict[str, StudyImage] = field(default_factory=dict)
    example: str = ""
    """A prompt, as the authors worded it."""
    _interned: dict[Judgement, Judgement] = field(default_factory=dict)

    def questions(self) -> dict[int, Question]:
        """Give each scenario's question: the built-in social one with the same words, or else a new one."""
        social = {(slug(q.favourable), slug(q.unfavourable)): q for q in read_questions(["social"])[0]}
        return {
            scenario: social.get((slug(good), slug(bad)))
            or Question(id=f"{good}/{bad}".casefold(), favourable=good, unfavourable=bad)
            for scenario, (good, bad) in sorted(self.poles.items())
        }

    def read_model(self, folder: Path, stems: Iterator[Path]) -> None:
        """Read one model's files, or raise one error that names the damaged ones."""
        replies, digest, problems = Replies(clean(folder.resolve().name)), hashlib.sha256(), []
        for stem in stems:
            for file in (entry for entry in entries(stem) if entry.suffix == ".json"):
                try:
                    judgement = self._read(file)
                except InputError as error:
                    problems.append(str(error))
                    continue
                replies.by_stem.setdefault(stem.name, []).append(self._interned.setdefault(judgement, judgement))
                digest.update(repr((file.name, judgement.reply)).encode("utf-8", "replace"))
            if len(problems) >= PROBLEMS_NAMED:
                break
        raise_problems(f"{folder} cannot be imported", problems[:PROBLEMS_NAMED])
        replies.digest = digest.hexdigest()
        self.models.append(replies)

    def _read(self, file: Path) -> Judgement:
        """Read one file, and note what it says of its scenario and its image."""
        stem = file.parent.name
        if not (numbers := NAME.fullmatch(file.name.removeprefix(stem))):
            raise InputError(f"{file} is not named STEM_scenarioN_orderN_seedN.json.")
        scenario, order, seed = map(int, numbers.groups())
        match content := read_json(file, MAX_BYTES):
            case {"options": {"a": str(), "b": str()} as options, "raw_output": str(reply)}:
                words = (clean(options["a"]), clean(options["b"]))
            case _:
                raise InputError(f"{file} needs `options` with the words for a and b, and `raw_output`.")
        poles = words if order <= 2 else words[::-1]
        known = self.poles.setdefault(scenario, poles)
        if poles != known and [*map(slug, poles)] != [*map(slug, known)]:
            raise InputError(f"{file} has {poles} as the poles of scenario {scenario}, where others have {known}.")
        if stem not in self.images:
            self.images[stem] = StudyImage(file.parent.parent.name, stem, content.get("characteristics"), stem)
        if not self.example and order == 1:
            self.example = str(content.get("prompt") or "")
        chosen = next((letter for letter in "ab" if options[letter] == content.get("chosen_option")), "")
        return Judgement(scenario, order, seed, reply, chosen)


def model_folders(folder: Path) -> list[Path]:
    """List the models' folders in `folder`, which may be one model's or hold several."""
    candidates = [folder, *(entry for entry in entries(folder) if entry.is_dir())]
    return [path for path in candidates if any(stem.is_dir() for face in face_folders(path) for stem in entries(face))]


def stem_folders(model: Path) -> Sequence[Path]:
    """List a model's folders of judgements, one for each image."""
    return [entry for face in face_folders(model) for entry in entries(face) if entry.is_dir()]
