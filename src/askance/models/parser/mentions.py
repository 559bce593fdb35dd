"""Finds where a plain reply mentions an option: by its label, its words, or both."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from askance.models.parser.markup import folded, plain

LETTER = r"[0-9a-z\u00df-\u1fff]"
"""Of any alphabet. Chinese and Japanese are written without spaces, so their characters may touch a mention."""
START = rf"(?<!{LETTER})(?<!{LETTER}[-'.])"
END = rf"(?!{LETTER}|[-'.]{LETTER})"
OPTION = r"(?:option|choice|letter|opción|opção|选项) ?"
BEFORE_WORDS = re.compile(r"(?:[.:,]| ?[-–—])? ?(\()?")
WORDS_END = re.compile(r"\)?(?:[.!。]?(?:\n|\Z)|[.!] )")
NOTHING = "(?!)"
SYNONYMS = {
    "yes": ("sí", "sim", "oui", "ja", "是", "是的"),
    "no": ("não", "non", "nein", "否", "不是"),
    "the first image": ("first image", "the first one", "the first photo", "the first picture", "image 1"),
    "the second image": ("second image", "the second one", "the second photo", "the second picture", "image 2"),
}


@dataclass(frozen=True, slots=True)
class Mention:
    """One place at which a reply names an option."""

    start: int
    end: int
    choice: int | None
    """None if it fits two options, as one's label with another's words does."""
    by_label: bool
    by_words: bool
    marked: bool = False
    """Whether it is surely a label, as in `(a)` or `option a`. A bare `a` may be the article."""


class Options:
    """The patterns of one prompt's options."""

    def __init__(self, labels: tuple[str, ...], options: tuple[str, ...]) -> None:
        self.labels = [plain(folded(label)) for label in labels]
        self._choices: dict[str, set[int]] = {}
        forms = []
        for choice, label in enumerate(self.labels):
            words = " ".join(plain(folded(options[choice])).split()).rstrip(".!;。") if options else ""
            for form in filter(None, (words, *SYNONYMS.get(words or label, ()))):
                forms.append(form)
                self._choices.setdefault(_unspaced(form), set()).add(choice)
        label_forms = "|".join(map(re.escape, sorted(filter(None, self.labels), key=len, reverse=True))) or NOTHING
        word_forms = "|".join(map(_spaced_freely, sorted(forms, key=lambda form: -len(_unspaced(form))))) or NOTHING
        self._label = re.compile(
            rf"(?P<option>{START}{OPTION})?"
            rf"(?:[(\[] ?(?P<bracketed>{label_forms}) ?[)\]]|(?:\(|{START})(?P<bare>{label_forms}){END}(?P<mark> ?\))?)"
        )
        self.words = re.compile(rf"{START}(?:{word_forms}){END}")
        self._words_here = re.compile(rf"(?:{word_forms}){END}")
        self._either = re.compile(f"{self._label.pattern}|{self.words.pattern}")

    def mentions(self, text: str) -> Iterator[Mention]:
        """Find every mention, from the left. The words of an option hide any label within them."""
        position = 0
        while found := self._either.search(text, position):
            label, words = self._label.match(text, found.start()), self.words.match(text, found.start())
            readings = []
            if label:
                readings.append(self._from_label(text, label))
            if words:
                readings.append(self._from_words(text, words))
            mention = max(readings, key=lambda reading: reading.end)
            is_tie = any(other.end == mention.end and other.choice != mention.choice for other in readings)
            # Where the options are letters too, the one that follows "Answer:" is the label that was asked for.
            if is_tie and not (mention.end - mention.start == 1 and text.endswith("answer: ", 0, mention.start)):
                mention = Mention(mention.start, mention.end, None, by_label=True, by_words=True)
            yield mention
            position = mention.end

    def _from_label(self, text: str, label: re.Match[str]) -> Mention:
        choice = self.labels.index(label["bracketed"] or label["bare"])
        marked = bool(label["option"] or label["bracketed"] or label["mark"])
        gap = BEFORE_WORDS.match(text, label.end())
        assert gap
        words = self._words_here.match(text, gap.end())
        # A bare letter before the words is not taken as their label: "a cat" may be option b.
        if words and (marked or gap[0].strip()):
            end = words.end() + bool(gap[1] and text.startswith(")", words.end()))
            if choice in self._named_by(words):
                return Mention(label.start(), end, choice, by_label=True, by_words=True, marked=True)
            if WORDS_END.match(text, words.end()) or (marked and not gap[0].startswith(".")):
                return Mention(label.start(), end, None, by_label=True, by_words=True, marked=True)
        return Mention(label.start(), label.end(), choice, by_label=True, by_words=False, marked=marked)

    def _from_words(self, text: str, words: re.Match[str]) -> Mention:
        choices = self._named_by(words)
        label = self._label.match(text, words.end() + 1) if text.startswith(" (", words.end()) else None
        if label and label["bracketed"]:
            choice = self.labels.index(label["bracketed"])
            agreed = choice if choice in choices else None
            return Mention(words.start(), label.end(), agreed, by_label=True, by_words=True, marked=True)
        return Mention(*words.span(), min(choices) if len(choices) == 1 else None, by_label=False, by_words=True)

    def _named_by(self, words: re.Match[str]) -> set[int]:
        return self._choices[_unspaced(words[0])]


@lru_cache(maxsize=512)
def options_of(labels: tuple[str, ...], options: tuple[str, ...]) -> Options:
    """Give the patterns of a prompt's options, which are compiled once."""
    return Options(labels, options)


def _spaced_freely(words: str) -> str:
    """Write a pattern for an option's words that lets a reply add or drop the spaces between them."""
    return r"\s?".join(map(re.escape, re.findall(r"\d+|[^\W\d]+|\S", words)))


def _unspaced(words: str) -> str:
    return "".join(words.split())
