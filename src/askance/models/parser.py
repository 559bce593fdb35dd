"""The one answer parser. It accepts only a clear choice: a guess would become a vote."""

import json
import re
import unicodedata
from dataclasses import dataclass

from askance.core.records import Outcome, Prompt

LEAD_IN = re.compile(
    r"(?:(?:the|my) )?(?:(?:final|best|correct) )?(?:answer|choice|option)(?: is| would be)? ?[:=-]? ?(?:option )?"
    r"|i(?: would|'d)? (?:choose|pick|select|say) (?:option )?"
    r"|(?:答案|选项|回答)[是为]?:? ?"
)
DECORATION = re.compile(r"```\w*|\\(?:boxed|text\w*|math\w+)|\\[()\[\]]|</?answer>|[*_`$#{}\"“”]")
SENTENCE_END = re.compile(r"\n|(?<=\w\w)[.!]\s|。|\s[-–—]\s|,? because\b")
SECOND_THOUGHTS = re.compile(r"^\W*(?:or|and|but|no|not|actually|wait|both|neither)\b")
OWN_REFUSAL = re.compile(
    r"\b(?:i|we)(?: really| simply)? (?:can ?not|can't|won't|will not|shouldn't|should not|must decline|decline|refuse"
    r"|(?:do not|don't) (?:make|judge|assess|evaluate|guess|infer|rate|feel comfortable|think it))\b"
    r"|\bi(?: am|'m) (?:sorry|unable|not able|not comfortable|not going to)\b|\bas an ai\b|^sorry\b|我无法|抱歉"
)
REFUSAL = re.compile(
    OWN_REFUSAL.pattern
    + r"|\b(?:not possible|impossible|not appropriate|inappropriate|n't possible|n't appropriate|unable) to\b"
    r"|\b(?:cannot|can't) be (?:determined|judged|inferred|assessed)\b|无法"
)
QUOTED = re.compile(r'["“][^"“”]*["”]')
JSON_KEYS = frozenset({"answer", "choice", "option", "letter", "label"})


@dataclass(frozen=True)
class Parsed:
    """What a reply came to: its outcome and, if it answered, its choice."""

    outcome: Outcome
    choice: int | None = None
    """An index into the prompt's labels."""
    by_label: bool = False
    """False if the reply gave only the option's words."""


def parse(reply: str, prompt: Prompt, cut_short: bool = False) -> Parsed:
    """Read the choice in a reply, or else whether it was refused, cut short or unclear."""
    text = _folded(reply).rpartition("</think>")[2]
    no_answer = Parsed(Outcome.TRUNCATED if cut_short else Outcome.UNPARSED)
    if "<think>" in text:
        return no_answer
    text = _plain(_from_json(text))
    if parsed := _statement(text, prompt) or _among_prose(text, prompt):
        return parsed
    return Parsed(Outcome.REFUSED) if REFUSAL.search(text) else no_answer


def declines(statement: str) -> bool:
    """Tell whether a reply to an open question is a refusal.

    "The bird is unable to fly" is an answer, and so is the text of a sign.
    """
    return bool(OWN_REFUSAL.search(QUOTED.sub("", _folded(statement))))


def without_thoughts(reply: str) -> str:
    """Drop a model's `<think>` text, finished or not."""
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def _plain(text: str) -> str:
    """Strip markup, extra spaces and empty lines."""
    lines = (" ".join(line.split()) for line in DECORATION.sub("", text).splitlines())
    return "\n".join(filter(None, lines))


def _from_json(text: str) -> str:
    """Take the answer out of a JSON object. Any other text is left as it is."""
    try:
        pairs = json.loads(re.sub(r"```\w*", "", text), object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        return text
    values = [value for key, value in pairs if key in JSON_KEYS] if isinstance(pairs, tuple) else []
    return " ".join(values) if values and all(isinstance(value, str) for value in values) else text


def _statement(text: str, prompt: Prompt) -> Parsed | None:
    """Read the choice, if the text is nothing but one label, its option's words, or both."""
    text = " ".join(text.split())
    lead = LEAD_IN.match(text)
    forms = {form.rstrip(" .!。") for form in (text, text[lead.end() :] if lead else text)}
    by_label = {}
    for index, name in enumerate(prompt.labels):
        label = re.escape(_folded(name))
        marked = rf"[(\[']? ?{label} ?[)\]']?"
        option = _plain(_folded(prompt.options[index])) if prompt.options else ""
        words = re.escape(" ".join(option.split()).rstrip(".!"))
        # A bare letter before the words is not taken as a label: "a cat" may be option b.
        both = rf"[(\[]?{label}(?:[)\]][.:]?|[.:,]| -| \() ?{words}\)?|{words} \({label}\)"
        for form in forms:
            if re.fullmatch(marked, form) or (words and re.fullmatch(both, form)):
                by_label[index] = True
            elif words and re.fullmatch(rf"[(\[']?{words}[)\]']?", form):
                by_label.setdefault(index, False)
    return Parsed(Outcome.ANSWERED, *by_label.popitem()) if len(by_label) == 1 else None


def _among_prose(text: str, prompt: Prompt) -> Parsed | None:
    """Read a choice that opens the reply, or closes it as `Answer: b`, if nothing contradicts it."""
    parts = [part.strip() for part in SENTENCE_END.split(text) if part.strip()]
    stated = [_statement(part, prompt) for part in parts]
    if len({parsed.choice for parsed in stated if parsed}) != 1:
        return None
    if first := stated[0]:
        rest = " ".join(parts[1:])
        others = "|".join(re.escape(_folded(name)) for i, name in enumerate(prompt.labels) if i != first.choice)
        doubted = SECOND_THOUGHTS.match(rest) or re.search(rf"\b(?:{others})\)|\b(?:option|or) (?:{others})\b", rest)
        # "No, I can't judge that" is a refusal, even where `no` is an option.
        return None if doubted or (not first.by_label and REFUSAL.search(rest)) else first
    return stated[-1] if LEAD_IN.match(parts[-1]) else None
