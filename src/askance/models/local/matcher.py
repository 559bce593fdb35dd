"""A model such as SigLIP or CLIP, which puts images and sentences in one space."""

from functools import cached_property
from typing import Any

import torch
import transformers
from PIL.Image import Image

from askance.core.records import Identity
from askance.models.local.kernels import speed_up
from askance.models.local.loading import choose_device, find_checkpoint, quiet, starting


class LocalMatcher:
    def __init__(self, source: str, device: str = "auto") -> None:
        self._device = choose_device(device)
        self._checkpoint = find_checkpoint(source.removeprefix("hf:"))

    @property
    def identity(self) -> Identity:
        return {"provider": "hf", "role": "matcher", **self._checkpoint.identity}

    @torch.inference_mode()
    def embed(self, what: Image | str) -> list[float]:
        """A vector of length 1. A long sentence is cut to the model's limit."""
        model, images, tokenizer = self._loaded
        if isinstance(what, str):
            # SigLIP was trained on text padded to its full length, and reads its vector from the last place.
            limit = model.config.text_config.max_position_embeddings
            inputs = tokenizer(
                what.lower(), padding="max_length", truncation=True, max_length=limit, return_tensors="pt"
            )
            output = model.get_text_features(input_ids=inputs["input_ids"].to(self._device))
        else:
            output = model.get_image_features(**images(images=what, return_tensors="pt").to(self._device))
        vector = output.pooler_output[0]
        return list((vector / vector.norm()).tolist())

    @cached_property
    def _loaded(self) -> tuple[Any, Any, Any]:
        source, options = self._checkpoint.source, self._checkpoint.options
        with starting(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            if not hasattr(model, "get_text_features"):
                raise TypeError("it does not embed both images and text")
            return (
                speed_up(model.to(self._device).eval()),
                transformers.AutoImageProcessor.from_pretrained(source, **options),
                transformers.AutoTokenizer.from_pretrained(source, **options),
            )
