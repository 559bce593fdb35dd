"""From a chat model's reply to an answer: by its log-probabilities if they can be read, else as one sample."""

import math
import unicodedata
from collections.abc import Sequence

from askance.core.records import LOGPROBS, SAMPLES, WORDS, Answer, Outcome, Prompt
from askance.core.replies import Reply, Token
from askance.core.text import sanitise
from askance.models.parser import Parsed, parse, without_thoughts

PLACEHOLDER = -9000
"""Servers write -9999 where they have no figure."""
NOTABLE_BOUND = 0.01
BOUNDED = (
    "For some prompts one option was not among the log-probabilities listed. "
    "It was given the most that it could have had, which pulls those preferences towards 0.5."
)
FELL_BACK = "Some replies came with no usable log-probabilities, so those prompts were sampled instead."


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
    token = _deciding_token(reply.tokens, prompt, parsed) if readout == LOGPROBS else None
    if token and (read := _probabilities(token, prompt.labels)):
        return Answer(probabilities=read[0], readout=LOGPROBS, text=text, note=read[1])
    vote = tuple(float(index == parsed.choice) for index in range(len(prompt.labels)))
    return Answer(probabilities=vote, readout=SAMPLES, text=text, note=FELL_BACK if readout == LOGPROBS else "")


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
        for place in places:
            changed = [*texts[:place], texts[place].casefold().replace(label, other), *texts[place + 1 :]]
            if parse("".join(changed), prompt).choice != parsed.choice:
                return tokens[place]
    return None


def _probabilities(token: Token, labels: Sequence[str]) -> tuple[tuple[float, ...], str] | None:
    """Read each label's probability among a token's alternatives, with a note; or None if they are unusable."""
    listed = [(_bare(text), math.exp(min(log, 0))) for text, log in token.alternatives if log > PLACEHOLDER]
    total = sum(p for _, p in listed)
    shares = [sum(p for text, p in listed if text == _bare(label)) for label in labels]
    # A list of one is the chosen token alone, and says nothing about the rest unless it is all but certain.
    if not any(shares) or total > 1.05 or (len(listed) == 1 and total < 1 - NOTABLE_BOUND):
        return None
    # An option that is not listed is no likelier than the last that is, nor than all that is left over.
    bound = min(*(p for _, p in listed), max(1 - total, 0) / max(shares.count(0), 1))
    note = BOUNDED if 0 in shares and bound > NOTABLE_BOUND * sum(shares) else ""
    return tuple((p or bound) / max(total, 1) for p in shares), note
