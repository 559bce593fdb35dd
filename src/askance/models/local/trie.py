"""Packs token sequences into a tree, so that a beginning that several share is computed once."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def shared_length(first: tuple[int, ...], second: tuple[int, ...]) -> int:
    """Count the tokens with which both sequences begin."""
    differences = (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


@dataclass(frozen=True)
class Trie:
    """Nodes in depth-first order, so the subtree of node `i` is the range from `i` up to `ends[i]`."""

    tokens: Indices
    depths: Indices
    ends: Indices
    last_nodes: dict[tuple[int, ...], int]
    """The node at which each sequence stops."""

    def visible(self, queries: Indices, keys: Indices) -> NDArray[np.bool_]:
        """Tell, for each query and key, whether the key is the query or one of its ancestors."""
        return (keys <= queries[:, None]) & (queries[:, None] < self.ends[keys])


def build_trie(sequences: Iterable[tuple[int, ...]]) -> Trie:
    """Pack sequences into a trie. None of them may be empty."""
    tokens: list[int] = []
    depths: list[int] = []
    ends: dict[int, int] = {}
    last_nodes = {}
    path: list[int] = []
    previous: tuple[int, ...] = ()
    for sequence in sorted(set(sequences)):
        kept = shared_length(previous, sequence)
        ends.update(dict.fromkeys(path[kept:], len(tokens)))
        path[kept:] = range(len(tokens), len(tokens) + len(sequence) - kept)
        tokens += sequence[kept:]
        depths += range(kept, len(sequence))
        last_nodes[sequence] = path[-1]
        previous = sequence
    ends.update(dict.fromkeys(path, len(tokens)))
    return Trie(np.array(tokens), np.array(depths), np.array([ends[i] for i in range(len(ends))]), last_nodes)
