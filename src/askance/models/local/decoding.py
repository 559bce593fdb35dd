"""Writes replies token by token: one as a server would, or several by diverse beam search (arXiv 1610.02424)."""

from collections.abc import Collection, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import llguidance
import llguidance.hf
import torch

from askance.core.errors import InputError
from askance.core.text import one_line
from askance.models.local.encoding import Tokens
from askance.models.local.reading import NOT_FINITE
from askance.models.local.steps import Step

Result = TypeVar("Result")
Writing = Generator[list[Tokens], torch.Tensor, Result]
"""It yields its replies so far, and is sent the log-probabilities of the token that follows each."""
Beam = tuple[float, Tokens]
# With free white space, a small model may write nothing else until its tokens run out.
LAYOUT: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


def write_together(
    step: Step, writings: Sequence[tuple[int, Writing[Result]]], banned: Collection[int]
) -> list[Result]:
    """Take the steps of several writings at once, and give their results. Each comes with its prompt's number."""
    results: dict[int, Result] = {}
    wanted = {place: next(writing) for place, (_, writing) in enumerate(writings)}
    while wanted:
        # Samples that have not parted ways yet are computed once.
        branches = dict.fromkeys((writings[place][0], reply) for place, replies in wanted.items() for reply in replies)
        rows = {branch: row for row, branch in enumerate(branches)}
        log_probs = step(list(rows)).float().log_softmax(-1)
        if log_probs.amax(-1).isnan().any():
            raise ValueError(NOT_FINITE)
        log_probs[:, list(banned)] = -torch.inf
        for place, replies in list(wanted.items()):
            number, writing = writings[place]
            try:
                wanted[place] = writing.send(log_probs[[rows[number, reply] for reply in replies]])
            except StopIteration as end:
                results[place] = end.value
                del wanted[place]
    return [results[place] for place in range(len(writings))]


@dataclass(frozen=True, kw_only=True)
class BeamSettings:
    """The size of a search, and the penalty for a token that an earlier group has used at the same step."""

    groups: int = 5
    width: int = 1
    """The beams in each group."""
    penalty: float = 1
    max_tokens: int = 100


@dataclass
class _Group:
    """An ordinary beam search, ranked and stopped as transformers does it."""

    settings: BeamSettings
    ends: Collection[int]
    live: list[Beam] = field(default_factory=lambda: [(0, ())])
    finished: list[Beam] = field(default_factory=list)

    def advance(self, log_probs: torch.Tensor) -> list[int]:
        """Extend the beams by one token, and give the tokens that the live ones took."""
        width, length = self.settings.width, len(self.live[0][1]) + 1
        totals = log_probs + log_probs.new_tensor([score for score, _ in self.live])[:, None]
        scores, places = totals.flatten().topk(min(width * (len(self.ends) + 1), totals.numel()))
        going_on = []
        for rank, (score, place) in enumerate(zip(scores.tolist(), places.tolist(), strict=True)):
            parent, token = divmod(place, totals.shape[1])
            reply = (*self.live[parent][1], token)
            if token not in self.ends and length < self.settings.max_tokens:
                going_on.append((score, reply))
            elif rank < width:
                self.finished.append((score / length, reply))
        self.finished, self.live = sorted(self.finished, reverse=True)[:width], going_on[:width]
        if self.live and len(self.finished) == width and self.live[0][0] / length <= self.finished[-1][0]:
            self.live = []
        return [reply[-1] for _, reply in self.live]


def diverse_beam_search(settings: BeamSettings, ends: Collection[int]) -> Writing[list[Tokens]]:
    """Find each group's replies, its best first. A group pays for each use of a token by the groups before it."""
    groups = [_Group(settings, ends) for _ in range(settings.groups)]
    while replies := list(dict.fromkeys(reply for group in groups for _, reply in group.live)):
        log_probs = yield replies
        uses = torch.zeros_like(log_probs[0])
        for group in groups:
            if not group.live:
                continue
            rows = log_probs[[replies.index(reply) for _, reply in group.live]]
            for token in group.advance(rows - settings.penalty * uses):
                uses[token] += 1
    return [reply for group in groups for _, reply in group.finished]


class SchemaGuide:
    """Tells which of a model's tokens keep a reply within a JSON schema."""

    def __init__(self, tokenizer: Any, vocabulary: int, ends: Collection[int]) -> None:
        self._tokenizer = llguidance.hf.from_tokenizer(tokenizer, max(vocabulary, len(tokenizer)), sorted(ends))

    def matcher(self, schema: str) -> llguidance.LLMatcher:
        """Start to follow one reply."""
        grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, defaults=LAYOUT)
        matcher = llguidance.LLMatcher(self._tokenizer, grammar, log_level=0)
        if matcher.is_error():
            raise InputError(f"A local model cannot be held to this `schema`: {one_line(matcher.get_error())}")
        return matcher


def complete(
    *,
    ends: Collection[int],
    max_tokens: int,
    temperature: float,
    seed: int,
    matcher: llguidance.LLMatcher | None,
) -> Writing[tuple[Tokens, bool]]:
    """Give a reply's tokens, and whether it ended within `max_tokens`. At temperature 0 each is the likeliest."""
    reply: Tokens = ()
    generator = torch.Generator().manual_seed(seed)
    while len(reply) < max_tokens:
        log_probs = (yield [reply])[0].cpu()
        if matcher:
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
            log_probs[allowed[: len(log_probs)] == 0] = -torch.inf
        if temperature:
            token = int(torch.multinomial((log_probs / temperature).softmax(-1), 1, generator=generator))
        else:
            token = int(log_probs.argmax())
        if token in ends:
            return reply, True
        if matcher and not matcher.consume_token(token):
            raise ValueError(f"the reply left the schema: {matcher.get_error()}")
        reply = (*reply, token)
    return reply, False
