"""How a prompt is put to a chat model, and its reply read, in a direct call and in a batch alike."""

from dataclasses import replace

from askance.core.records import SAMPLES, Answer, Outcome, Prompt
from askance.models.chat import ChatParams, ChatReply
from askance.models.readout import CONSTRAINED, choice_schema, read_reply


def as_sent(prompt: Prompt, params: ChatParams) -> Prompt:
    """Add the schema that holds a reply to the prompt's choices, if the run asks for that."""
    return replace(prompt, schema=choice_schema(prompt)) if params.constraint and prompt.labels else prompt


def to_answer(reply: ChatReply, prompt: Prompt, params: ChatParams, repeat: int = 0) -> Answer:
    """Read a reply. A prompt that fell back to sampling is repeated as a sample, whatever the model's readout."""
    answer = read_reply(reply, prompt, SAMPLES if repeat else params.readout)
    return replace(answer, note=CONSTRAINED) if params.constraint and answer.probabilities else answer


def to_failure(error: Exception, params: ChatParams) -> Answer:
    """Give the answer that stands for a call that failed."""
    return Answer(outcome=Outcome.FAILED, readout=params.readout, text=str(error))
