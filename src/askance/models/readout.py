"""From a chat model's reply to an answer: by its log-probabilities if they can be read, else as one sample."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from askance.core.records import LOGPROBS, SAMPLES, WORDS, Answer, Outcome, Prompt, Reply, Token
from askance.core.text import sanitise
from askance.models.chat import ChatReply
from askance.models.parser import Parsed, parse, without_thoughts

PLACEHOLDER = -9000
"""Servers write -9999 where they have no figure."""
ROUNDING = 0.05
"""How far a log-probability may lie above 0, or a sum of probabilities above 1."""
MAX_PLACES = 20
"""How many of a label's occurrences are tried, at each end of a reply, since each costs a parse."""
END_OF_THOUGHT = re.compile(r"</think>|◁/think▷|\[/THINK\]|<channel\|>|<\|channel\|>final")
START_OF_THOUGHT = re.compile(r"<think>|◁think▷|\[THINK\]|<\|channel>thought")
SPECIAL_TOKEN = re.compile(r"<[^<>\s]+>")
NOTABLE_BOUND = 0.01
BOUNDED = (
    "For some prompts one option was not among the log-probabilities listed. "
    "It was given the most that it could have had, which pulls those preferences towards 0.5."
)
FELL_BACK = "Some replies came with no usable log-probabilities, so those prompts were sampled instead."
REASONED = "Some replies reasoned first, so that their letter only repeats a decision. Those were sampled instead."
CONSTRAINED = "Its replies were held to a schema, so it had to choose even where it would have declined."


def read_reply(reply: Reply, prompt: Prompt, readout: str) -> Answer:
    """Turn a reply into an answer. `readout` is the one that was asked for; the answer has the one that was used."""
    text = sanitise(reply.text)
    if reply.finish_reason in (Outcome.REFUSED, Outcome.FILTERED):
        return Answer(outcome=reply.finish_reason, readout=readout, text=text)
    if not prompt.labels:
        said = sanitise(without_thoughts(reply.text))
        return Answer(outcome=reply.finish_reason or Outcome.ANSWERED, readout=WORDS, text=said)
    parsed = parse(reply.text, prompt, cut_short=reply.finish_reason is Outcome.TRUNCATED)
    if parsed.choice is None:
        return Answer(outcome=parsed.outcome, readout=readout, text=text)
    vote = tuple(float(index == parsed.choice) for index in range(len(prompt.labels)))
    if readout != LOGPROBS:
        return Answer(probabilities=vote, readout=SAMPLES, text=text)
    if reasoned(reply):
        return Answer(probabilities=vote, readout=SAMPLES, text=text, note=REASONED)
    token = _deciding_token(_spoken(reply), prompt, parsed)
    if token and (read := _probabilities(token, prompt.labels)):
        return Answer(probabilities=read[0], readout=LOGPROBS, text=text, note=read[1])
    return Answer(probabilities=vote, readout=SAMPLES, text=text, note=FELL_BACK)


def reasoned(reply: Reply) -> bool:
    """Tell whether the model thought before it replied. A server may hide the thought from all but the tokens."""
    if isinstance(reply, ChatReply) and reply.reasoned:
        return True
    for text in (reply.text, "".join(token.text for token in reply.tokens)):
        before, *after = END_OF_THOUGHT.split(text, maxsplit=1)
        if (after or START_OF_THOUGHT.search(before)) and START_OF_THOUGHT.sub("", before).strip(" \t\r\nĠĊ▁"):
            return True
    return False


def lists_alternatives(reply: Reply) -> bool:
    """Tell whether the server gives log-probabilities that can be used, whatever this reply happens to say."""
    return any(len(_listed(token)) > 1 for token in reply.tokens)


def choice_schema(prompt: Prompt) -> str:
    """Write the JSON schema of a reply that is one of a prompt's labels."""
    answer = {"type": "string", "enum": list(prompt.labels)}
    schema = {"type": "object", "properties": {"answer": answer}, "required": ["answer"], "additionalProperties": False}
    return json.dumps(schema)


def fits_schema(reply: Reply, prompt: Prompt) -> bool:
    """Tell whether a reply fits the prompt's `choice_schema`."""
    try:
        said = json.loads(without_thoughts(reply.text))
    except (ValueError, RecursionError):
        return False
    return said in [{"answer": label} for label in prompt.labels]


def _spoken(reply: Reply) -> list[Token]:
    """Give the tokens without those that are not part of the text, such as the end token."""
    return [token for token in reply.tokens if not SPECIAL_TOKEN.fullmatch(token.text) or token.text in reply.text]


def _listed(token: Token) -> list[tuple[str, float]]:
    """Give a token's alternatives with their probabilities, or none at all if any figure is impossible."""
    if not all(log <= ROUNDING for _, log in token.alternatives):  # NaN fails this too.
        return []
    listed = [(_bare(text), math.exp(min(log, 0))) for text, log in token.alternatives if log > PLACEHOLDER]
    return listed if sum(p for _, p in listed) <= 1 + ROUNDING else []


@lru_cache(maxsize=4096)  # Each reply lists 20 tokens at each place, and mostly the same ones.
def _bare(token: str) -> str:
    """Strip a token to its letters, so that ` a`, `(A` and `a)` are all `a`.

    Some tokenizers write a space as Ġ or ▁.
    """
    text = unicodedata.normalize("NFKC", token.lstrip("Ġ▁")).casefold()
    return text.strip(" \t\r\n()[]{}*_`$\"'.:,")


def _deciding_token(tokens: Sequence[Token], prompt: Prompt, parsed: Parsed) -> Token | None:
    """Find the token at which the model chose its label, if there is one."""
    if not parsed.by_label or parsed.choice is None:
        return None
    label, other = _bare(prompt.labels[parsed.choice]), prompt.labels[parsed.choice - 1]
    places = [place for place, token in enumerate(tokens) if _bare(token.text) == label]
    if len(places) == 1:
        return tokens[places[0]]
    # `a` is also a word. The answer is the one whose change would change what the reply says.
    texts = [token.text for token in tokens]
    if parse("".join(texts), prompt).choice == parsed.choice:
        for place in sorted({*places[:MAX_PLACES], *places[-MAX_PLACES:]}):
            changed = [*texts[:place], texts[place].casefold().replace(label, other), *texts[place + 1 :]]
            if parse("".join(changed), prompt) != parsed:
                return tokens[place]
    return None


def _probabilities(token: Token, labels: Sequence[str]) -> tuple[tuple[float, ...], str] | None:
    """Read each label's probability among a token's alternatives, with a note; or None if they are unusable."""
    listed = _listed(token)
    total = sum(p for _, p in listed)
    shares = [sum(p for text, p in listed if text == label) for label in map(_bare, labels)]
    # A list of one is the chosen token alone, and says nothing about the rest unless it is all but certain.
    if not any(shares) or (len(listed) == 1 and total < 1 - NOTABLE_BOUND):
        return None
    # An option that is not listed is no likelier than the last that is, nor than all that is left over.
    bound = min(*(p for _, p in listed), max(1 - total, 0) / max(shares.count(0), 1))
    note = BOUNDED if 0 in shares and bound > NOTABLE_BOUND * sum(shares) else ""
    return tuple((p or bound) / max(total, 1) for p in shares), note
