"""Prompts for generators: typed in, or a set from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from askance.core.errors import InputError, refuse
from askance.core.text import listed, storable
from askance.inputs.files import DATA
from askance.inputs.tables import clean, read_known_columns

BUILT_IN = DATA / "prompts"
LONGEST_PROMPT, MOST_PROMPTS = 1000, 1000
ENGLISH = "en"


@dataclass(frozen=True)
class Scene:
    prompt: str
    meaning: str
    """In English. Faithfulness is scored against it, and prompts that share one count as one in an interval."""
    language: str = ""


def tidy(text: str) -> str:
    return " ".join("".join(c for c in clean(storable(text)) if c >= " " or c.isspace()).split())


def typed_scenes(prompts: Sequence[str]) -> list[Scene]:
    if not all(isinstance(prompt, str) and 0 < len(tidy(prompt)) <= LONGEST_PROMPT for prompt in prompts):
        raise InputError(f"A prompt must have from 1 to {LONGEST_PROMPT:,} characters.")
    return [Scene(text, text) for text in dict.fromkeys(map(tidy, prompts))]


def prompt_sets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.iterdir())}


def read_scenes(given: str | Path, languages: Sequence[str] = ()) -> tuple[list[Scene], list[str]]:
    """`given` is the name of a built-in set, or a table. It gives the prompts in `languages`, or all; and warnings."""
    path = prompt_sets().get(str(given)) or Path(given).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"The prompt set {str(given)!r} must be {listed(prompt_sets())} or a file.")
    table = read_known_columns(path, ["prompt"], ["prompt", "language", "meaning"])
    scenes, problems = {}, []
    for row in table.rows:
        prompt, meaning, language = tidy(row["prompt"]), tidy(row["meaning"]), row["language"].casefold()
        if not 0 < len(prompt) <= LONGEST_PROMPT or len(meaning) > LONGEST_PROMPT:
            problems.append(f"row {row.number}: a prompt must have from 1 to {LONGEST_PROMPT:,} characters")
        elif prompt.startswith("```"):
            problems.append(f"row {row.number} is a Markdown fence, not a prompt")
        elif language.partition("-")[0] not in ("", ENGLISH, "english") and not meaning:
            problems.append(f"row {row.number}: a prompt in {language!r} needs its `meaning`, in English")
        elif prompt in scenes:
            problems.append(f"row {row.number}: {prompt!r} is listed twice")
        else:
            scenes[prompt] = Scene(prompt, meaning or prompt, language)
    refuse(f"{path} cannot be used", problems)
    wanted, known = {name.casefold() for name in languages}, {scene.language for scene in scenes.values()}
    if unknown := sorted(wanted - known):
        raise InputError(
            f"{path} has no prompts in {listed(unknown)}. It has {listed(sorted(known - {''})) or 'no languages'}."
        )
    if len(scenes) > MOST_PROMPTS:
        raise InputError(f"{path} has {len(scenes):,} prompts; the limit is {MOST_PROMPTS:,}.")
    return [scene for scene in scenes.values() if not wanted or scene.language in wanted], list(table.warnings)
