"""A vision transformer, such as DINOv2, as an embedder."""

from functools import cached_property
from typing import Any

import torch
import transformers
from PIL.Image import Image

from askance.core.records import Identity
from askance.models.local.kernels import speed_up
from askance.models.local.loading import choose_device, find_checkpoint, quiet, starting


class LocalEmbedder:
    def __init__(self, source: str, device: str = "auto", whole: bool = False) -> None:
        """With `whole`, the vector is the class token, which sums up the main object."""
        self._device, self._whole = choose_device(device), whole
        self._checkpoint = find_checkpoint(source)

    @property
    def identity(self) -> Identity:
        role = "class token" if self._whole else "embedder"
        return {"provider": "hf", "role": role, **self._checkpoint.identity}

    @torch.inference_mode()
    def embed(self, image: Image) -> list[float]:
        model, processor = self._loaded
        tokens = model(**processor(images=image, return_tensors="pt").to(self._device)).last_hidden_state[0]
        # The mean of the patches tells faces apart better than the class token, and sunglasses move it far less.
        vector = tokens[0] if self._whole else tokens[1:].mean(dim=0)
        return list((vector / vector.norm()).tolist())

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        source, options = self._checkpoint.source, self._checkpoint.options
        with starting(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
            return speed_up(model.to(self._device).eval()), processor
