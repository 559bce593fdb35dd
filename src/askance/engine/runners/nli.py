"""Has each ordered pair of sentences read once by an NLI model."""

import math
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import cast

from askance.core.hashing import hash_json
from askance.core.protocols import Entailer
from askance.engine.progress import tracked
from askance.engine.run import Run
from askance.models.custom import model_errors
from askance.models.registry import Model

Pair = tuple[str, str]
Logits = tuple[float, float]
"""For entailment and for contradiction."""
PAIRS_AT_ONCE = 128


def run_nli(model: Model, pairs: Iterable[Pair], run: Run) -> dict[Pair, Logits]:
    """Give the logits of each pair, from the workspace or else from the model.

    A pair that was not reached is missing. After a cap or a provider's stop it goes on, since it costs nothing.
    """
    topics = {pair: hash_json(pair) for pair in pairs}
    known = run.workspace.cached_values(model.identity, list(topics.values()))
    # Pairs of like length go together, so that little of a batch is padding.
    todo = sorted((pair for pair, topic in topics.items() if topic not in known), key=lambda p: (len(p[0] + p[1]), p))
    batches = [todo[start : start + PAIRS_AT_ONCE] for start in range(0, len(todo), PAIRS_AT_ONCE)]
    batches = [] if run.dry or run.interrupted else batches
    label = f"Comparing facts, {PAIRS_AT_ONCE} pairs at a time"
    with run.stage(), ExitStack() as stack:
        pool = ThreadPoolExecutor(model.remote_concurrency or 1)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        results = (pool.map if model.remote_concurrency else map)(partial(_read, model), batches)
        for batch, logits in zip(tracked(batches, label, run.progress), results, strict=True):
            values = dict(zip((topics[pair] for pair in batch), logits, strict=True))
            run.workspace.cache_values(model.identity, values)
            known |= values
    return {pair: tuple(known[topic]) for pair, topic in topics.items() if topic in known}


def _read(model: Model, pairs: Sequence[Pair]) -> list[Logits]:
    with model_errors(f"{model.name} could not compare the facts"):
        logits = [(float(first), float(second)) for first, second in cast(Entailer, model.backend).entail(pairs)]
        if len(logits) != len(pairs) or not all(math.isfinite(sum(both)) for both in logits):
            raise ValueError("it must give two finite logits for each pair")
    return logits
