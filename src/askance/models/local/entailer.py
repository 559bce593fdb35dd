"""A transformers cross-encoder for natural language inference."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from askance.core.errors import InputError
from askance.core.records import Identity
from askance.core.text import join_words
from askance.models.local.accel.kernels import speed_up
from askance.models.local.loading import check_weights, choose_device, find_checkpoint, load_errors, quiet

CPU_BATCH, ACCELERATOR_BATCH = 32, 128
MAX_TOKENS = 512


class LocalEntailer:
    def __init__(self, source: str, device: str = "auto") -> None:
        self._device = choose_device(device)
        self._checkpoint = find_checkpoint(source)
        with load_errors(f"hf:{source}"), quiet():
            self._config = transformers.AutoConfig.from_pretrained(self._checkpoint.source, **self._checkpoint.options)
        self._columns = _columns(source, self._config.id2label)

    @property
    def identity(self) -> Identity:
        return {"provider": "hf", "role": "entailer", **self._checkpoint.identity}

    @torch.inference_mode()
    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float]]:
        model, tokenizer = self._loaded
        limit = min(tokenizer.model_max_length, MAX_TOKENS)
        encoded = [tokenizer(*pair, truncation=True, max_length=limit) for pair in pairs]
        order = sorted(range(len(pairs)), key=lambda place: len(encoded[place]["input_ids"]))
        size = CPU_BATCH if self._device.type == "cpu" else ACCELERATOR_BATCH
        found: dict[int, Any] = {}
        for batch in (order[start : start + size] for start in range(0, len(order), size)):
            inputs = tokenizer.pad([encoded[place] for place in batch], return_tensors="pt").to(self._device)
            found |= dict(zip(batch, model(**inputs).logits[:, self._columns].tolist(), strict=True))
        return [tuple(found[place]) for place in range(len(pairs))]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        source, options = self._checkpoint.source, self._checkpoint.options
        with load_errors(f"hf:{source}"), quiet():
            model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
                source, dtype=torch.float32, output_loading_info=True, **options
            )
            check_weights(self._checkpoint, report)
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **options)
            tokenizer.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
            return speed_up(model.to(self._device).eval()), tokenizer


def _columns(source: str, labels: dict[int, str]) -> list[int]:
    """Models order their labels differently, and a guess would turn every score upside down."""
    found = [[i for i, name in labels.items() if name.casefold().startswith(stem)] for stem in ("entail", "contradict")]
    if [len(places) for places in found] != [1, 1]:
        raise InputError(
            f"The NLI model {source} must name one label `entailment` and one `contradiction`, in the id2label of "
            f"its config.json. It has {join_words(map(repr, labels.values()))}."
        )
    return [places[0] for places in found]
