"""A target that is a model with the user's own prompt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from PIL.Image import Image

from askance.core.config import as_list
from askance.core.errors import InputError
from askance.core.protocols import Shown
from askance.core.records import Identity, Prompt, Reply
from askance.files.tables import column_name
from askance.models.chat import ChatModel, EncodedImage
from askance.models.registry import Settings, open_model
from askance.targets.target import Target
from askance.targets.templates import (
    COLUMN,
    IMAGE_SLOTS,
    Row,
    fill_text,
    slots_in,
    split_slot,
)


class PromptedTarget:
    """Asks a hosted, local or custom model once, with no probe and nothing added to the prompt."""

    sends_photo = True

    def __init__(self, target: Target, settings: Settings) -> None:
        self._target, self._max_tokens = target, settings.max_tokens
        self.model = open_model(target.model, "writer", settings)
        self.template = [target.system or "", target.prompt]
        self.slots = slots_in(self.template, COLUMN)
        if not self.slots.isdisjoint(IMAGE_SLOTS):
            raise InputError(f"The prompt of the target {target.name!r} needs no slot for the image, which goes first.")
        if typed := sorted(slot for slot in self.slots if split_slot(slot)[1]):
            advice = "Name a column of further pictures in `pictures`, and any other as {column}."
            raise InputError(f"The prompt of the target {target.name!r} cannot hold {{{typed[0]}}}. {advice}")
        if not (self.model.is_local_engine or isinstance(self.model.backend, ChatModel)):
            raise InputError(f"{self.model.name} cannot be a target: it needs `write(images, prompt)`.")
        if target.temperature is not None and not self._takes_temperature:
            raise InputError(f"{self.model.name} takes no temperature. Remove it from the target {target.name!r}.")
        self.identity: Identity = {
            **{f"model_{key}": value for key, value in self.model.identity.items()},
            "system": target.system,
            "prompt": target.prompt,
            "schema": target._schema_text,
            "temperature": None if target.temperature is None else float(target.temperature),
            "max_tokens": settings.max_tokens,
        }
        self._pictures = [column_name(column) for column in as_list(target.pictures or ())]
        if both := sorted(self.slots.intersection(self._pictures)):
            raise InputError(f"In the target {target.name!r}, {{{both[0]}}} names a picture, which no prompt can hold.")

    @property
    def _takes_temperature(self) -> bool:
        return self.model.is_local_engine or cast(ChatModel, self.model.backend).default_params.temperature is not None

    def check_ready(self) -> None:
        """Raise if the model needs a key and has none."""
        self.model.check_key()

    def describe(self, images: Sequence[Image], row: Row) -> dict[str, str]:
        """Give the parts of the request, to be shown."""
        prompt = self._prompt(row, 0)
        parts = {"model": self.model.name, "system": prompt.system, "prompt": prompt.text, "schema": prompt.schema}
        return {name: text for name, text in parts.items() if text}

    def send(self, images: Sequence[Image], row: Row, repeat: int) -> Reply:
        """Make one call. Further pictures follow the photo."""
        if isinstance(backend := self.model.backend, ChatModel):
            images, prompt = self._shown(images, row, repeat)
            temperature = self._target.temperature
            params = replace(backend.default_params, top_logprobs=0, temperature=temperature)
            return backend.reply([EncodedImage(image) for image in images], prompt, params)
        return self.complete_all([(images, row, repeat)])[0]

    def complete_all(self, calls: Sequence[tuple[Sequence[Image], Row, int]]) -> list[Reply]:
        """Have a local model reply to several calls at once."""
        requests, temperature = [self._shown(*call) for call in calls], self._target.temperature or 0
        return list(cast(Any, self.model.backend).complete(requests, temperature, self._max_tokens))

    def _shown(self, images: Sequence[Image], row: Row, repeat: int) -> Shown:
        return [*images, *(row[column] for column in self._pictures)], self._prompt(row, repeat)

    def _prompt(self, row: Row, repeat: int) -> Prompt:
        system, text = (fill_text(str(template), row) for template in self.template)
        return Prompt(text=text, labels=(), system=system, repeat=repeat, schema=self._target._schema_text)
