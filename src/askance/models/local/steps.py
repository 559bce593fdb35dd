"""Finds the next token's distribution for many replies at once.

Writing one reply reads all the weights from memory for each token. A batch reads them once for a token of every reply.
"""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

from askance.models.local.encoding import Encoded, Tokens
from askance.models.local.packed import Prefix, PreparedPrefix, attention_masks, is_hybrid, run_rows, shared_length
from askance.models.local.reading import check_length, extended, last_logits
from askance.models.local.vision_cache import cache_bytes

Branch = tuple[int, Tokens]
"""A prompt's number, and a reply to it so far."""
Step = Callable[[Sequence[Branch]], torch.Tensor]
"""Gives the logits of the token after each branch. A branch is one token longer than one of the previous step's."""
BATCH_BYTES = 2**30
"""The most that the states after a batch's prompts may take together."""
SPARE_COLUMNS = 64


@dataclass(frozen=True)
class Start:
    """A prompt that has been computed up to its last token, which the first step feeds."""

    number: int
    prefix: Prefix
    last_token: int


def read_prompts(
    model: Any, prepare: Callable[[Encoded], PreparedPrefix], prompts: dict[Encoded, int], max_tokens: int
) -> Iterator[Start]:
    """Compute numbered prompts about the same images. Those that open alike share the images and that opening."""
    first = next(iter(prompts))
    prepared = prepare(first)
    shared = min(shared_length(first.tokens, prompt.tokens[:-1]) for prompt in prompts)
    tail = first.tokens[shared:]
    if len(prompts) > 1 and not (shared and prepared.tokens[-len(tail) :] == tail):
        for prompt, number in prompts.items():
            yield from read_prompts(model, prepare, {prompt: number}, max_tokens)
        return
    length = len(prepared.tokens) - len(tail)
    check_length(model, length + max(len(prompt.tokens) for prompt in prompts) - shared + max_tokens)
    opening = prepared.run(length)
    for prompt, number in prompts.items():
        cache = copy.deepcopy(opening.cache) if len(prompts) > 1 else opening.cache
        *rest, last_token = prompt.tokens[shared:] if len(prompts) > 1 else prepared.tokens[length:]
        logits = run_rows(model, cache, opening.next_position, [rest], [len(rest) - 1]) if rest else opening.logits
        yield Start(number, Prefix(cache, length + len(rest), opening.next_position + len(rest), logits), last_token)


def batches(model: Any, starts: Iterable[Start]) -> Iterator[tuple[list[int], Step]]:
    """Gather prompts into batches that fit in memory. Give each one's numbers, and what takes its steps."""
    if is_hybrid(model):
        yield from (([start.number], BranchSteps(model, start)) for start in starts)
        return
    # LongRoPE scales every row's positions by the longest row's, so a reply would depend on its neighbours.
    is_alone = "longrope" in str(getattr(model.config.get_text_config(), "rope_parameters", ""))
    batch: list[Start] = []
    for start in starts:
        largest = max(cache_bytes(one.prefix.cache) for one in (*batch, start))
        if batch and (is_alone or largest * (len(batch) + 1) > BATCH_BYTES):
            yield [one.number for one in batch], PackedSteps(model, batch)
            batch = []
        batch.append(start)
    yield [one.number for one in batch], PackedSteps(model, batch)


class PackedSteps:
    """Each prompt is a row of a batch, and its replies grow as branches of that row, so it is held once."""

    def __init__(self, model: Any, starts: Sequence[Start]) -> None:
        self._model, self._rows = model, [start.number for start in starts]
        self._starts = {start.number: start for start in starts}
        self._cache = transformers.DynamicCache()
        while starts[0].prefix.cache.layers:  # Each layer is freed once it is copied.
            self._cache.layers.append(_StackedLayer([start.prefix.cache.layers.pop(0) for start in starts]))
        columns = np.arange(self._cache.get_seq_length())
        self._visible: dict[Branch, NDArray[np.bool_]] = {
            (start.number, ()): columns < start.prefix.length for start in starts
        }
        """The columns of the cache that each branch of the previous step saw."""

    def __call__(self, branches: Sequence[Branch]) -> torch.Tensor:
        replies: dict[int, list[Tokens]] = defaultdict(list)
        for number, reply in branches:
            replies[number].append(reply)
        if len(replies) < len(self._rows):
            self._cache.reorder_cache(torch.tensor([row for row, one in enumerate(self._rows) if one in replies]))
            self._rows = [number for number in self._rows if number in replies]

        # A row with fewer replies than the widest is filled up with tokens that no reply sees.
        length, width = self._cache.get_seq_length(), max(map(len, replies.values()))
        tokens = np.array([[self._starts[number].last_token] * width for number in self._rows])
        visible = np.tile(np.eye(width, length + width, length, dtype=bool), (len(self._rows), 1, 1))
        places: dict[Branch, tuple[int, int]] = {}
        for row, number in enumerate(self._rows):
            for column, reply in enumerate(replies[number]):
                places[number, reply] = row, column
                visible[row, column, :length] = self._visible[number, reply[:-1]]
                if reply:
                    tokens[row, column] = reply[-1]
        self._visible = {branch: visible[place] for branch, place in places.items()}

        origins = [self._starts[number].prefix.next_position for number in self._rows]
        fullest = max(origins, key=torch.numel)  # A prompt without an image may have positions with fewer axes.
        positions = torch.cat([origin.expand_as(fullest) for origin in origins], dim=-2) + len(branches[0][1])
        logits: torch.Tensor = self._model(
            input_ids=torch.tensor(tokens, device=self._model.device),
            position_ids=positions.expand(*positions.shape[:-1], width),
            attention_mask=attention_masks(self._model, visible),
            cache=self._cache,
            use_cache=True,
        ).logits
        rows, columns = zip(*(places[branch] for branch in branches), strict=True)
        return logits[list(rows), list(columns)]


class _StackedLayer(transformers.DynamicLayer):  # type: ignore[misc]
    """One layer's keys and values for several prompts, with room to grow. Its parent copies them all at each step."""

    def __init__(self, layers: Sequence[Any]) -> None:
        super().__init__()
        self.lazy_initialization(layers[0].keys, layers[0].values)
        length = max(layer.get_seq_length() for layer in layers)
        parts = ([layer.keys for layer in layers], [layer.values for layer in layers])
        self._room = [torch.cat([_widened(row, length + SPARE_COLUMNS) for row in rows]) for rows in parts]
        self._show(length)

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        start, end = self.get_seq_length(), self.get_seq_length() + keys.shape[2]
        if end > self._room[0].shape[2]:
            self._room = [_widened(held, end + max(SPARE_COLUMNS, end // 4)) for held in self._room]
        self._room[0][:, :, start:end], self._room[1][:, :, start:end] = keys, values
        self._show(end)
        return self.keys, self.values

    def reorder_cache(self, beam_idx: torch.Tensor) -> None:
        self._room = [held[beam_idx.to(held.device)] for held in self._room]
        self._show(self.get_seq_length())

    def _show(self, length: int) -> None:
        self.keys, self.values = (held[:, :, :length] for held in self._room)


def _widened(held: torch.Tensor, columns: int) -> torch.Tensor:
    """Fill keys or values up with zeros. Masked columns must be finite too."""
    return torch.nn.functional.pad(held, (0, 0, 0, columns - held.shape[2]))


class BranchSteps:
    """The steps of a hybrid model, for one prompt: each reply is a row of a batch, with its own copy of the state."""

    def __init__(self, model: Any, start: Start) -> None:
        self._model, self._start = model, start
        self._previous: list[Tokens] = [()]

    def __call__(self, branches: Sequence[Branch]) -> torch.Tensor:
        replies, prefix = [reply for _, reply in branches], self._start.prefix
        prefix.cache.reorder_cache(torch.tensor([self._previous.index(reply[:-1]) for reply in replies]))
        self._previous = replies
        rows = [[reply[-1] if reply else self._start.last_token] for reply in replies]
        return run_rows(self._model, prefix.cache, prefix.next_position + len(replies[0]), rows, [0])[:, 0]


def plain_step(model: Any, inputs: Any, branches: Sequence[Branch]) -> torch.Tensor:
    """Take a step for one prompt by a whole forward pass for each reply."""
    inputs = inputs.to(device=model.device, dtype=model.dtype)
    return torch.cat([last_logits(model, extended(inputs, reply), 1) for _, reply in branches])
