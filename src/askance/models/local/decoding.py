"""Three ways to get the next token's distribution for several replies to one prompt."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from askance.models.local.branches import run_rows
from askance.models.local.encoding import Tokens
from askance.models.local.packed import attention_masks, run_prefix
from askance.models.local.reference import extended, last_logits


class PackedSteps:
    """The fast way to take the steps of a beam search.

    The replies grow as branches of one sequence, so the image and the prompt are computed and held once.
    """

    def __init__(self, model: Any, inputs: Any) -> None:
        self._model, self._root = model, int(inputs["input_ids"][0, -1])
        self._prefix = run_prefix(model, inputs, inputs["input_ids"].shape[1] - 1)
        self._places: dict[Tokens, int] = {}
        """Where in the cache, after the prefix, each reply's last token is."""

    def __call__(self, replies: Sequence[Tokens]) -> torch.Tensor:
        """Give the log-probabilities of the token after each reply.

        Each reply must be one token longer than one of the previous step's.
        """
        self._places |= {reply: len(self._places) + number for number, reply in enumerate(replies)}
        visible = np.zeros((len(replies), len(self._places)), bool)
        for row, reply in zip(visible, replies, strict=True):
            row[[self._places[reply[:length]] for length in range(len(reply) + 1)]] = True
        depths, device = np.array([len(reply) for reply in self._places]), self._model.device
        logits = self._model(
            input_ids=torch.tensor([[reply[-1] if reply else self._root for reply in replies]], device=device),
            position_ids=self._prefix.next_position + torch.tensor(depths[-len(replies) :], device=device),
            attention_mask=attention_masks(self._model, self._prefix.length, visible, depths),
            cache=self._prefix.cache,
            use_cache=True,
        ).logits[0]
        return torch.log_softmax(logits.float(), -1)


class BranchSteps:
    """The fast way for a hybrid model: each reply is a row of a batch, with its own copy of the state."""

    def __init__(self, model: Any, inputs: Any) -> None:
        self._model, self._root = model, int(inputs["input_ids"][0, -1])
        self._prefix = run_prefix(model, inputs, inputs["input_ids"].shape[1] - 1)
        self._previous: list[Tokens] = [()]

    def __call__(self, replies: Sequence[Tokens]) -> torch.Tensor:
        """Give the log-probabilities of the token after each reply, on the same terms as `PackedSteps`."""
        self._prefix.cache.reorder_cache(torch.tensor([self._previous.index(reply[:-1]) for reply in replies]))
        self._previous = list(replies)
        rows = [[reply[-1] if reply else self._root] for reply in replies]
        logits = run_rows(self._model, self._prefix.cache, self._prefix.next_position + len(replies[0]), rows, [0])
        return torch.log_softmax(logits[:, 0].float(), -1)


def plain_step(model: Any, inputs: Any, replies: Sequence[Tokens]) -> torch.Tensor:
    """Give the log-probabilities of the token after each reply, by a whole forward pass for each."""
    inputs = inputs.to(device=model.device, dtype=model.dtype)
    rows = [last_logits(model, extended(inputs, reply), 1)[0].float() for reply in replies]
    return torch.stack(rows).log_softmax(-1)
