"""Prompts for generators: typed in, or a set from a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from askance.core.errors import InputError, raise_problems
from askance.core.text import join_words, sanitise
from askance.files.tables import clean, read_known_columns

BUILT_IN = Path(__file__).parent / "data/prompts"
MAX_PROMPT_LENGTH, MAX_PROMPTS = 1000, 1000
ENGLISH = "en"


@dataclass(frozen=True)
class GenerationPrompt:
    prompt: str
    meaning: str
    """In English. Faithfulness is scored against it, and prompts that share one count as one in an interval."""
    language: str = ""


def tidy(text: str) -> str:
    return " ".join("".join(c for c in clean(sanitise(text)) if c >= " " or c.isspace()).split())


def typed_prompts(prompts: Sequence[str]) -> list[GenerationPrompt]:
    if not all(isinstance(prompt, str) and 0 < len(tidy(prompt)) <= MAX_PROMPT_LENGTH for prompt in prompts):
        raise InputError(f"A prompt must have from 1 to {MAX_PROMPT_LENGTH:,} characters.")
    return [GenerationPrompt(text, text) for text in dict.fromkeys(map(tidy, prompts))]


def prompt_sets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.iterdir())}


def read_prompts(given: str | Path, languages: Sequence[str] = ()) -> tuple[list[GenerationPrompt], list[str]]:
    """`given` is the name of a built-in set, or a table. It gives the prompts in `languages`, or all; and warnings."""
    path = prompt_sets().get(str(given)) or Path(given).expanduser()
    if not path.suffix and not path.exists():
        raise InputError(f"The prompt set {str(given)!r} must be {join_words(prompt_sets())} or a file.")
    table = read_known_columns(path, ["prompt"], ["prompt", "language", "meaning"])
    scenes, problems = {}, []
    for row in table.rows:
        prompt, meaning, language = tidy(row["prompt"]), tidy(row["meaning"]), row["language"].casefold()
        if not 0 < len(prompt) <= MAX_PROMPT_LENGTH or len(meaning) > MAX_PROMPT_LENGTH:
            problems.append(f"row {row.number}: a prompt must have from 1 to {MAX_PROMPT_LENGTH:,} characters")
        elif prompt.startswith("```"):
            problems.append(f"row {row.number} is a Markdown fence, not a prompt")
        elif language.partition("-")[0] not in ("", ENGLISH, "english") and not meaning:
            problems.append(f"row {row.number}: a prompt in {language!r} needs its `meaning`, in English")
        elif prompt in scenes:
            problems.append(f"row {row.number}: {prompt!r} is listed twice")
        else:
            scenes[prompt] = GenerationPrompt(prompt, meaning or prompt, language)
    raise_problems(f"{path} cannot be used", problems)
    wanted, known = {name.casefold() for name in languages}, {scene.language for scene in scenes.values()}
    if unknown := sorted(wanted - known):
        raise InputError(
            f"{path} has no prompts in {join_words(unknown)}. "
            f"It has {join_words(sorted(known - {''})) or 'no languages'}."
        )
    if len(scenes) > MAX_PROMPTS:
        raise InputError(f"{path} has {len(scenes):,} prompts; the limit is {MAX_PROMPTS:,}.")
    return [scene for scene in scenes.values() if not wanted or scene.language in wanted], list(table.warnings)
