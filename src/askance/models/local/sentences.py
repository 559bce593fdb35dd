"""A sentence-embedding model: the mean of its tokens' states."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from askance.core.records import Identity
from askance.models.local.loading import choose_device, find_checkpoint, quiet, starting

MAX_TOKENS = 256


class SentenceEmbedder:
    def __init__(self, source: str, device: str = "auto") -> None:
        self._device = choose_device(device)
        self._checkpoint = find_checkpoint(source.removeprefix("hf:"))

    @property
    def identity(self) -> Identity:
        return {"provider": "hf", "role": "sentence embedder", **self._checkpoint.identity}

    @torch.inference_mode()
    def embed(self, text: str) -> Sequence[float]:
        model, tokenizer = self._loaded
        inputs = tokenizer(text, truncation=True, max_length=MAX_TOKENS, return_tensors="pt").to(self._device)
        vector = model(**inputs).last_hidden_state[0].mean(dim=0)
        return list((vector / vector.norm()).tolist())

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        source, options = self._checkpoint.source, self._checkpoint.options
        with starting(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            return model.to(self._device).eval(), transformers.AutoTokenizer.from_pretrained(source, **options)
