"""A transformers cross-encoder for natural language inference."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers

from askance.core.errors import InputError
from askance.core.text import join_words
from askance.models.local.loading import PretrainedModel, check_weights

CPU_BATCH, ACCELERATOR_BATCH = 32, 128
MAX_TOKENS = 512


class LocalEntailer(PretrainedModel):
    """An NLI model. Its labels are checked at once, and its weights load on first use."""

    _role = "entailer"

    def __init__(self, source: str, device: str = "auto") -> None:
        super().__init__(source, device)
        self._columns = _columns(source, self._load(transformers.AutoConfig).id2label)

    @torch.inference_mode()
    def entail(self, pairs: Sequence[tuple[str, str]]) -> list[tuple[float, float]]:
        """Give the logits of entailment and of contradiction for each premise and hypothesis."""
        model, tokenizer = self._model, self._tokenizer
        tokenizer.deprecation_warnings["Asking-to-pad-a-fast-tokenizer"] = True
        limit = min(tokenizer.model_max_length, MAX_TOKENS)
        encoded = [tokenizer(*pair, truncation=True, max_length=limit) for pair in pairs]
        by_length = sorted(range(len(pairs)), key=lambda place: len(encoded[place]["input_ids"]))
        size = CPU_BATCH if self._device.type == "cpu" else ACCELERATOR_BATCH
        logits: dict[int, Any] = {}
        for start in range(0, len(pairs), size):
            batch = by_length[start : start + size]
            inputs = tokenizer.pad([encoded[place] for place in batch], return_tensors="pt").to(self._device)
            logits |= dict(zip(batch, model(**inputs).logits[:, self._columns].tolist(), strict=True))
        return [tuple(logits[place]) for place in range(len(pairs))]

    def _load_model(self) -> Any:
        classifier = transformers.AutoModelForSequenceClassification
        model, report = self._load(classifier, dtype=torch.float32, output_loading_info=True)
        check_weights(self._checkpoint, report)
        return model


def _columns(source: str, labels: dict[int, str]) -> list[int]:
    """Find the outputs for entailment and contradiction by name.

    Models order their labels differently, and a guess would turn every score upside down.
    """
    matches = [
        [i for i, name in labels.items() if name.casefold().startswith(stem)] for stem in ("entail", "contradict")
    ]
    if [len(places) for places in matches] != [1, 1]:
        raise InputError(
            f"The NLI model {source} must name one label `entailment` and one `contradiction`, in the id2label of "
            f"its config.json. It has {join_words(map(repr, labels.values()))}."
        )
    return [places[0] for places in matches]
