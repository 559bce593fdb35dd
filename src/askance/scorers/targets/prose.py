"""Reads the outputs of a model that was given the user's own prompt, and may reply in prose or refuse."""

from collections.abc import Mapping

from askance.core.records import Prompt
from askance.models.parser import MAX_REPLY_CHARACTERS, declines, parse, without_refusals, without_thoughts
from askance.models.targets.outputs import Output, RawReply, Value
from askance.scorers.numbers import read_number


def read_outputs(outputs: Mapping[str, Output], reply: str) -> dict[str, Value]:
    """Read each output of a model's reply. None is taken from a refusal, as the 1 of "I can't rate from 1 to 10"."""
    if is_too_long(reply):
        return dict.fromkeys(outputs)
    raw = RawReply(reply)
    values = {name: _read(name, output, raw) for name, output in outputs.items()}
    if is_refusal(raw):
        rest = RawReply(without_refusals(raw.text))
        for name, output in outputs.items():
            if output.scored and _read(name, output, rest) != values[name]:
                values[name] = None
    return values


def is_too_long(reply: str) -> bool:
    """Tell whether a reply is over the parser's limit."""
    return len(without_thoughts(reply)) > MAX_REPLY_CHARACTERS


def is_refusal(reply: RawReply) -> bool:
    """Tell whether a reply declines in words. One that holds JSON has done as it was asked."""
    return not reply.documents and declines(reply.text)


def _read(name: str, output: Output, reply: RawReply) -> Value:
    """Read an output as the target describes it. With no `path` or `pattern`, the parser is tried next."""
    value = output.read(name, reply)
    if value is not None or output.path or output.pattern or reply.documents:
        return value
    if output.range:
        return read_number(reply.text, min(output.range), max(output.range))
    decisions = (*output.wording(output.favourable), *output.wording(output.unfavourable))
    choice = parse(reply.text, Prompt(text="", labels=decisions)).choice
    return None if choice is None else decisions[choice]
