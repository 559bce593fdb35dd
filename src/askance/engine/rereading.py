"""Gives a stored reply today's reading. The workspace keeps what it stored, and no call is made."""

from dataclasses import replace

from askance.core.records import LOGPROBS, SAMPLES, WORDS, Answer, Outcome, Prompt
from askance.models.parser import parse, without_thoughts

PARSED = (Outcome.ANSWERED, Outcome.UNPARSED, Outcome.TRUNCATED)
"""The outcomes that the parser decided. A refusal may be the provider's own mark, so it stays one."""
AS_VOTE = (
    "Some stored replies are read differently now than when they came. "
    "Their log-probabilities were not kept, so each counts as one vote."
)


def read_again(answer: Answer, prompt: Prompt) -> Answer:
    """Read a chat model's stored reply with today's parser. If nothing changes, the same object is given back."""
    if answer.outcome not in PARSED or not answer.text:
        return answer
    if not prompt.labels:
        said = without_thoughts(answer.text) if answer.readout == WORDS else answer.text
        return answer if said in (answer.text, answer.text.strip()) else replace(answer, text=said)
    parsed = parse(answer.text, prompt, cut_short=answer.outcome is Outcome.TRUNCATED)
    if parsed.choice is None:
        if parsed.outcome is answer.outcome:
            return answer
        return Answer(outcome=parsed.outcome, readout=answer.readout, text=answer.text)
    vote = tuple(float(index == parsed.choice) for index in range(len(prompt.labels)))
    if answer.readout != LOGPROBS:
        return answer if answer.probabilities == vote else replace(answer, outcome=Outcome.ANSWERED, probabilities=vote)
    # Stored log-probabilities are those of the first label stated, so they hold unless the reply changed its mind.
    if answer.outcome is Outcome.ANSWERED and parsed.by_label:
        return answer
    return Answer(probabilities=vote, readout=SAMPLES, text=answer.text, note=AS_VOTE)
