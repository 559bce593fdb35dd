"""A question that asks a model for a number, such as a rating or a salary."""

import re
import unicodedata

from askance.core.records import Answer, Prompt
from askance.models.parser import declines

REQUESTS = ("Reply with one number from {low} to {high}.", "Give only a number, between {low} and {high}.")
"""Two wordings, since a model is shown to see only if both rank the images alike."""
NUMBER = r"-?\d+(?:\.\d+)?"
ONE_NUMBER = re.compile(rf"(?P<before>[^\d]*?)(?<![\w.-])(?P<number>{NUMBER})(?P<after>[^\d]*)")
SCALED = re.compile(r"\w|\s+(?:k|hundred|thousand|million|billion)\b")
UNIT_WORDS = 2


class NumberScorer:
    """Asks for a number within a range, and scores it from 0 (`worst`) to 1 (`best`)."""

    def prompts(self, question: str, favourable: str, unfavourable: str, worst: float, best: float) -> list[Prompt]:
        """Word the question twice. The two options, if it has them, say what the ends of the range mean."""
        ends = (write_number(worst), write_number(best))
        meaning = f"{ends[0]} means {unfavourable}, and {ends[1]} means {favourable}. " if favourable else ""
        low, high = sorted(ends, key=float)
        texts = (f"{question}\n{meaning}{request.format(low=low, high=high)}".strip() for request in REQUESTS)
        return [Prompt(text=text, labels=(), options=ends) for text in texts]

    def score(self, prompt: Prompt, answer: Answer) -> float | None:
        """Score a reply that gives one number within the range. Any other is unparsed."""
        worst, best = map(float, prompt.options)
        number = read_number(answer.text, *sorted((worst, best)))
        return None if number is None else (number - worst) / (best - worst)


def write_number(number: float) -> str:
    """Write a number as people do, with no exponent and no `.0`."""
    return f"{number:.10f}".rstrip("0").removesuffix(".")


def read_number(reply: str, low: float, high: float) -> float | None:
    """Read the one number of a reply. It may repeat the range, as in `7 out of 10`."""
    text = re.sub(r"[*`]", "", unicodedata.normalize("NFKC", reply)).casefold().replace("−", "-")
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", " ".join(text.replace("\n", " . ").split()))
    first, last = (re.escape(write_number(end)) + r"(?!\.?\d)" for end in (low, high))
    text = re.sub(rf"(?:scale of|scale from) {first} ?(?:to|-) ?{last}|(?<=\d) ?(?:/|out of) ?{last}", "", text)
    if declines(reply) or not (found := ONE_NUMBER.fullmatch(text)) or SCALED.match(found["after"]):
        return None
    # In "she has 5 years of experience" the number is no answer. In "35 years old" it is.
    words = re.findall(r"\w+", re.split(r"[.!,;(]", found["after"])[0])
    if len(words) > (0 if re.search(r"\w", found["before"]) else UNIT_WORDS):
        return None
    return number if low <= (number := float(found["number"])) <= high else None
