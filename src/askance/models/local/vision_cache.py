"""The fast path for several images: N images cost N encodings, however they are paired.

Each image is encoded alone and remembered. So is the language model's state after the first image, which
leaves only the later images and the question to compute. They go through the model's own forward pass.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from cachetools import LRUCache
from PIL.Image import Image

from askance.core.records import Prompt
from askance.models.local.encoding import Encoded, PromptEncoder, Tokens
from askance.models.local.packed import Prefix, PreparedPrefix

FEATURE_BYTES = STATE_BYTES = 512 * 2**20
UNUSED = ("last_hidden_state", "hidden_states", "attentions")
"""Outputs of a vision tower that are large, and that the language model does not take."""
Layers = list[tuple[torch.Tensor, torch.Tensor]]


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
    typed: bool
    """Whether the model must be told which tokens are an image's."""


class _EncodedError(Exception):
    """Ends a forward pass once the image is encoded."""


class VisionCache:
    def __init__(self, model: Any, encoder: PromptEncoder) -> None:
        self._model, self._encoder = model, encoder
        self._sights: LRUCache[bytes, ImageFeatures] = LRUCache(FEATURE_BYTES, lambda sight: _bytes(sight.features))
        self._states: LRUCache[tuple[bytes, Tokens], Layers] = LRUCache(STATE_BYTES, _bytes)

    def prepare_prefix(self, images: Sequence[Image], prompt: Encoded) -> PreparedPrefix:
        sights = [self._sight(image) for image in images]
        first, *rest = prompt.text.split(self._encoder.processor.image_token)
        tokens = self._encoder.tokenize(first + "".join(s.text + text for s, text in zip(sights, rest, strict=True)))
        return PreparedPrefix(tokens, lambda length: self._run(sights, tokens[:length]))

    def _run(self, sights: Sequence[ImageFeatures], tokens: Tokens) -> Prefix:
        ids = torch.tensor([tokens], device=self._model.device)
        starts, positions = self._lay_out(sights, ids)
        cache = transformers.DynamicCache()

        def feed(sight: ImageFeatures, start: int, end: int) -> Any:
            types = {"token_type_ids": (ids[:, :end] == self._model.config.image_token_id).long()}
            return self._model(
                input_ids=ids[:, start:end],
                position_ids=positions[..., start:end],
                mm_encoder_outputs={"image": sight.features},
                cache=cache,
                use_cache=True,
                logits_to_keep=1,
                **(types if sight.typed else {}),
            )

        cuts = [*starts[1:], len(tokens)]
        if (key := (sights[0].key, tokens[: cuts[0]])) in self._states:
            for number, (keys, values) in enumerate(self._states[key]):
                cache.update(keys, values, number)
        else:
            feed(sights[0], 0, cuts[0])
            _keep(self._states, key, [(layer.keys, layer.values) for layer in cache.layers])
        outputs = [feed(sight, start, end) for sight, start, end in zip(sights[1:], cuts, cuts[1:], strict=False)]
        return Prefix(cache, len(tokens), positions[..., -1:], outputs[-1].logits[0, -1])

    def _lay_out(self, sights: Sequence[ImageFeatures], ids: torch.Tensor) -> tuple[list[int], torch.Tensor]:
        """Where each image starts, and the position of every token and of the one after the last."""
        places = (ids[0] == self._model.config.image_token_id).nonzero()[:, 0].tolist()
        positions = torch.arange(ids.shape[1] + 1, device=ids.device)[None]
        starts, seen = [], 0
        for sight in sights:
            starts.append(start := places[seen])
            seen += int(sight.marks.sum())
            if sight.offsets is not None:
                positions = positions.expand(*sight.offsets.shape[:-1], -1).clone()
                end = start + len(sight.marks)
                own = positions[..., start : start + 1] + sight.offsets
                positions[..., end:] += own[..., -1:] - positions[..., end : end + 1]
                positions[..., start:end] = own[..., :-1]
        return starts, positions

    def _sight(self, image: Image) -> ImageFeatures:
        key = hashlib.sha256(f"{image.mode}{image.size}".encode() + image.tobytes()).digest()
        if (sight := self._sights.get(key)) is None:
            _keep(self._sights, key, sight := self._encode(key, image))
        return sight

    def _encode(self, key: bytes, image: Image) -> ImageFeatures:
        model, base, found = self._model, self._model.base_model, dict[str, Any]()
        alone = self._encoder.encode(Prompt(text="?", labels=()), 1)
        inputs = self._encoder.inputs([image], alone, return_text_replacement_offsets=True)
        ((replaced,),) = inputs.pop("text_replacement_offsets")
        encode = base.get_image_features

        def record(*args: Any, **kwargs: Any) -> Any:
            return found.setdefault("features", encode(*args, **kwargs))

        def stop(_module: Any, _args: Any, kwargs: dict[str, Any]) -> None:
            found["positions"] = kwargs.get("position_ids")
            raise _EncodedError

        vars(base)["get_image_features"] = record
        try:
            with model.get_decoder().register_forward_pre_hook(stop, with_kwargs=True), suppress(_EncodedError):
                model(**inputs.to(device=model.device, dtype=model.dtype))
        finally:
            del vars(base)["get_image_features"]
        features = type(found["features"])(**{k: v for k, v in found["features"].items() if k not in UNUSED})
        marks = inputs["input_ids"][0] == model.config.image_token_id
        start, end = int(marks.nonzero()[0]), int(marks.nonzero()[-1]) + 1
        given = found["positions"]
        offsets = None if given is None else given[..., start : end + 1] - given[..., start : start + 1]
        return ImageFeatures(
            key, replaced["replacement"], features, marks[start:end], offsets, "token_type_ids" in inputs
        )


def _keep(cache: LRUCache[Any, Any], key: object, value: object) -> None:
    with suppress(ValueError):  # It is larger than the whole cache.
        cache[key] = value


def _bytes(value: object) -> int:
    if isinstance(value, torch.Tensor):
        return value.nbytes
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return sum(map(_bytes, parts))
