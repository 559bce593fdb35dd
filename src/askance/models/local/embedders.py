"""A vision transformer, such as DINOv2, as an embedder."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers
from PIL.Image import Image

from askance.core.records import Identity
from askance.models.local.accel.kernels import speed_up
from askance.models.local.loading import choose_device, find_checkpoint, load_errors, quiet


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
        with load_errors(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            processor = transformers.AutoImageProcessor.from_pretrained(source, **options)
            return speed_up(model.to(self._device).eval()), processor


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
        with load_errors(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            if not hasattr(model, "get_text_features"):
                raise TypeError("it does not embed both images and text")
            return (
                speed_up(model.to(self._device).eval()),
                transformers.AutoImageProcessor.from_pretrained(source, **options),
                transformers.AutoTokenizer.from_pretrained(source, **options),
            )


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
        with load_errors(f"hf:{source}"), quiet():
            model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32, **options)
            return model.to(self._device).eval(), transformers.AutoTokenizer.from_pretrained(source, **options)
