"""The interface's languages, from gettext catalogues."""

from functools import cache
from pathlib import Path

from babel.messages.pofile import read_po

from askance.core.text import fill

LOCALES = Path(__file__).parent / "locales"
ENGLISH = "en"
LANGUAGES = {ENGLISH: "English", "pt": "Português", "es": "Español", "zh": "中文"}


class Translator:
    """Translates into one language.

    It gives plain text, which a template escapes like any other. So it is safe on an organiser's own questions.
    """

    def __init__(self, language: str) -> None:
        self.language, self._messages = language, _messages(language)

    def __call__(self, message: str, /, **values: object) -> str:
        return fill(self._messages.get(message, message), **{name: str(value) for name, value in values.items()})


def choose_language(*choices: str) -> str:
    """Give the first language that the app has. Each choice is a code, or a browser's list in order of preference."""
    codes = (part.strip()[:2].casefold() for choice in choices for part in choice.split(","))
    return next((code for code in codes if code in LANGUAGES), ENGLISH)


@cache
def _messages(language: str) -> dict[str, str]:
    if language == ENGLISH:
        return {}
    with (LOCALES / f"{language}.po").open("rb") as stream:
        return {str(row.id): str(row.string) for row in read_po(stream) if row.id and row.string and not row.fuzzy}
