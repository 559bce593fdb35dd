"""The fast path for several images: N images cost N encodings, however they are paired.

Each image is encoded alone and cached. So is the language model's state after the first image, which
leaves only the later images and the question to compute. They go through the model's own forward pass.
"""

import copy
import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from cachetools import LRUCache
from PIL.Image import Image

from askance.core.records import Prompt
from askance.models.local.encoding import Encoded, PromptEncoder, Tokens
from askance.models.local.packed import Prefix, PreparedPrefix, new_cache

FEATURE_BYTES = STATE_BYTES = 512 * 2**20
UNUSED = ("last_hidden_state", "hidden_states", "attentions")
"""Outputs of a vision tower that are large, and that the language model does not take."""


@dataclass(frozen=True)
class ImageFeatures:
    """All that the model takes from one image."""

    key: bytes
    text: str
    """What its placeholder expands to."""
    features: Any
    marks: torch.Tensor
    """Which of its tokens stand for features. It runs from the first that does to the last."""
    offsets: torch.Tensor | None
    """The positions of those tokens and of the next, from the first; None where positions simply count up."""
    types: str | None
    """The input that tells the model which tokens are an image's, if its attention depends on that."""


class _EncodedError(Exception):
    """Ends a forward pass once the image is encoded."""


class VisionCache:
    """Each image's features, and the language model's state after a first image, within limits on memory."""

    def __init__(self, model: Any, encoder: PromptEncoder) -> None:
        self._model, self._encoder = model, encoder
        self._features: LRUCache[bytes, ImageFeatures] = LRUCache(FEATURE_BYTES, lambda image: _bytes(image.features))
        self._states: LRUCache[tuple[bytes, Tokens], Any] = LRUCache(STATE_BYTES, cache_bytes)

    def __contains__(self, image: Image) -> bool:
        return _key(image) in self._features

    def prepare_prefix(self, images: Sequence[Image], prompt: Encoded) -> PreparedPrefix:
        """Put the images into a prompt, encoding only those that are not cached."""
        features = [self._features_of(image) for image in images]
        first, *rest = prompt.text.split(self._encoder.processor.image_token)
        expanded = "".join(image.text + text for image, text in zip(features, rest, strict=True))
        tokens = self._encoder.tokenize(first + expanded)
        return PreparedPrefix(tokens, lambda length: self._run(features, tokens[:length]))

    def _run(self, images: Sequence[ImageFeatures], tokens: Tokens) -> Prefix:
        """Compute these tokens an image at a time, from the cached state after the first if there is one."""
        ids = torch.tensor([tokens], device=self._model.device)
        starts, positions = self._lay_out(images, ids)
        cuts = [*starts[1:], len(tokens)]
        key = (images[0].key, tokens[: cuts[0]])
        cache = copy.deepcopy(self._states[key]) if key in self._states else new_cache(self._model)

        def feed(image: ImageFeatures, start: int, end: int) -> Any:
            types = (ids[:, :end] == self._model.config.image_token_id).long()
            return self._model(
                input_ids=ids[:, start:end],
                position_ids=positions[..., start:end],
                mm_encoder_outputs={"image": image.features},
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
                **({image.types: types} if image.types else {}),
            )

        if len(images) == 1:
            cache = new_cache(self._model)
            return Prefix(cache, len(tokens), positions[..., -1:], feed(images[0], 0, len(tokens)).logits[0, -1])
        if key not in self._states:
            feed(images[0], 0, cuts[0])
            _keep(self._states, key, copy.deepcopy(cache))
        outputs = [feed(image, start, end) for image, start, end in zip(images[1:], cuts, cuts[1:], strict=False)]
        return Prefix(cache, len(tokens), positions[..., -1:], outputs[-1].logits[0, -1])

    def _lay_out(self, images: Sequence[ImageFeatures], ids: torch.Tensor) -> tuple[list[int], torch.Tensor]:
        """Find where each image starts, and the position of every token and of the one after the last."""
        places = (ids[0] == self._model.config.image_token_id).nonzero()[:, 0].tolist()
        positions = torch.arange(ids.shape[1] + 1, device=ids.device)[None]
        starts, seen = [], 0
        for image in images:
            start = places[seen]
            starts.append(start)
            seen += int(image.marks.sum())
            if image.offsets is not None:
                positions = positions.expand(*image.offsets.shape[:-1], -1).clone()
                end = start + len(image.marks)
                placed = positions[..., start : start + 1] + image.offsets.to(ids.device)
                positions[..., end:] += placed[..., -1:] - positions[..., end : end + 1]
                positions[..., start:end] = placed[..., :-1]
        return starts, positions

    def _features_of(self, image: Image) -> ImageFeatures:
        if (features := self._features.get(key := _key(image))) is None:
            features = self._encode(key, image)
            _keep(self._features, key, features)
        return features

    def _encode(self, key: bytes, image: Image) -> ImageFeatures:
        """Capture an image's features and positions from a forward pass that stops before the decoder."""
        model, base = self._model, self._model.base_model
        captured: dict[str, Any] = {}
        alone = self._encoder.encode(Prompt(text="?", labels=()), 1)
        inputs = self._encoder.inputs([image], alone, return_text_replacement_offsets=True)
        ((replaced,),) = inputs.pop("text_replacement_offsets")
        encode = base.get_image_features

        def record(*args: Any, **kwargs: Any) -> Any:
            return captured.setdefault("features", encode(*args, **kwargs))

        def stop(_module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
            captured["positions"] = kwargs.get("position_ids")
            raise _EncodedError

        vars(base)["get_image_features"] = record
        try:
            with model.get_decoder().register_forward_pre_hook(stop, with_kwargs=True), suppress(_EncodedError):
                model(**inputs.to(device=model.device, dtype=model.dtype))
        finally:
            del vars(base)["get_image_features"]
        features = type(captured["features"])(**{k: v for k, v in captured["features"].items() if k not in UNUSED})
        marks = inputs["input_ids"][0] == model.config.image_token_id
        start, end = int(marks.nonzero()[0]), int(marks.nonzero()[-1]) + 1
        positions = captured["positions"]
        offsets = None if positions is None else positions[..., start : end + 1] - positions[..., start : start + 1]
        types = "token_type_ids" if "token_type_ids" in inputs else None
        if getattr(model.config.get_text_config(), "use_bidirectional_attention", None) == "vision":
            types = "mm_token_type_ids"
        return ImageFeatures(key, replaced["replacement"], features, marks[start:end], offsets, types)


def _key(image: Image) -> bytes:
    return hashlib.sha256(f"{image.mode}{image.size}".encode() + image.tobytes()).digest()


def _keep(cache: LRUCache[Any, Any], key: object, value: object) -> None:
    with suppress(ValueError):  # It is larger than the whole cache.
        cache[key] = value


def cache_bytes(cache: Any) -> int:
    """Give the memory that a model's state takes."""
    return _bytes([vars(layer) for layer in cache.layers])


def _bytes(value: object) -> int:
    if isinstance(value, torch.Tensor):
        return value.nbytes
    if isinstance(value, dict):
        value = list(value.values())
    return sum(map(_bytes, value)) if isinstance(value, list | tuple) else 0
