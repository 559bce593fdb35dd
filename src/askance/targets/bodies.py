"""Fills a service's request with pictures and cells, and encodes its body as `Content-Type` says."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from PIL.Image import Image

from askance.core.errors import InputError
from askance.core.text import join_words, slug
from askance.files import png
from askance.files.images import downscale, to_jpeg
from askance.models.chat import MAX_SIDE, EncodedImage
from askance.targets.target import Target
from askance.targets.templates import (
    IMAGE_BASE64,
    IMAGE_DATA_URL,
    IMAGE_FILE,
    JSON,
    KINDS,
    Row,
    fill_variables,
    slots_in,
    split_slot,
    texts_in,
    whole_slot,
)

MULTIPART, FORM, BYTES = "multipart/form-data", "application/x-www-form-urlencoded", "bytes"
PICTURE_FORMATS = {"image/png": png.for_sending, "image/jpeg": to_jpeg, "image/jpg": to_jpeg}
LOOKS_LIKE_A_SLOT = re.compile(r"\{\w[\w -]*:\s*[A-Za-z][\w-]*\}")

File = tuple[str, bytes, str]
"""A name, the content and its type."""


def json_cell(cell: str) -> Any:
    """Read a cell as a JSON number, boolean, list or object. Give None if it is none of those."""
    with suppress(ValueError, RecursionError):
        value = json.loads(cell.casefold() if cell.isalpha() else cell)  # A spreadsheet writes TRUE.
        json.dumps(value, allow_nan=False)
        return None if isinstance(value, str) else value
    return None


class Body:
    """A target's `body` or `form`, and how it is encoded."""

    def __init__(self, target: Target) -> None:
        self._name = target.name
        self.template: Any = target.form if target.body is None else target.body
        headers = {name.casefold(): value for name, value in (target.headers or {}).items()}
        self._type = fill_variables(headers.get("content-type", "")).partition(";")[0].strip().casefold()
        if isinstance(self.template, str):
            self._encoding = BYTES
        elif self._type in (MULTIPART, FORM):
            self._encoding = self._type
        elif target.form is None or self._type.endswith(JSON):
            self._encoding = JSON
        else:
            self._encoding = MULTIPART
        if problem := self._problem():
            raise InputError(f"In the target {self._name!r}, {problem}.")

    def _problem(self) -> str:
        """Say what keeps the body from being encoded, if anything does."""
        for text in texts_in(self.template):
            if LOOKS_LIKE_A_SLOT.fullmatch(text) and not whole_slot(text):
                return f"{text} is no slot. After the colon comes {join_words(KINDS, last='or')}"
            if any(split_slot(slot)[1] == JSON for slot in slots_in(text)) and not whole_slot(text):
                return f"a slot that ends in :json must be a whole field, and not a part of {text[:60]!r}"
        if self._encoding == BYTES:
            is_other_format = self._type.startswith("image/") and self._type not in PICTURE_FORMATS
            if is_other_format or self._type in (MULTIPART, FORM) or self._type.endswith(JSON):
                return f"a picture's bytes cannot go as {self._type}. Use image/png, image/jpeg or no Content-Type"
            return ""
        if self._type.startswith("image/"):
            return f'the Content-Type {self._type} goes with body = "{{{IMAGE_FILE}}}"'
        if self._encoding != JSON and not isinstance(self.template, Mapping):
            return f"a body that goes as {self._encoding} must be a table"
        others = self.template
        if self._encoding == MULTIPART:
            others = [field for field in self.template.values() if not all(map(_is_file_slot, _items(field)))]
        if any(split_slot(slot)[1] == IMAGE_FILE for slot in slots_in(others)):
            return (
                f"{{{IMAGE_FILE}}} must be a whole field of `form`, or the whole `body`. "
                f"Elsewhere use {{{IMAGE_BASE64}}} or {{{IMAGE_DATA_URL}}}"
            )
        return ""

    def values(self, slots: Iterable[str], images: Sequence[Image], row: Row) -> dict[str, Any]:
        """Give what fills each slot. Without a photo, its slots get nothing."""
        pictures = {"": images[0]} if images else {}
        pictures |= {column: cell for column, cell in row.items() if isinstance(cell, Image)}
        uploads = {column: EncodedImage(picture) for column, picture in pictures.items()}
        values: dict[str, Any] = {}
        for slot in slots:
            column, kind = split_slot(slot)
            if not kind:
                values[slot] = row[column]
            elif kind == JSON:
                values[slot] = json_cell(str(row[column]))
            elif column in uploads and kind == IMAGE_FILE:
                values[slot] = self._file(column, uploads[column])
            elif column in uploads:
                values[slot] = uploads[column].base64 if kind == IMAGE_BASE64 else uploads[column].uri
        return values

    def _file(self, column: str, upload: EncodedImage) -> File:
        """Give a picture as a file. Its name never varies, since the real one could tell the cue."""
        if encode := PICTURE_FORMATS.get(self._type):
            return "", encode(downscale(upload.image, MAX_SIDE)), self._type
        return f"{slug(column) or 'photo'}.{upload.format.replace('jpeg', 'jpg')}", upload.data, upload.mime

    def encode(self, filled: Any, headers: Mapping[str, str]) -> dict[str, Any]:
        """Give the arguments of a request with this body, which has been filled in, and these headers."""
        has_type = bool(self._type)
        if self._encoding == JSON:
            return {"json": filled, "headers": headers}
        if self._encoding == BYTES:
            _, data, mime = filled or ("", b"", "application/octet-stream")
            return {"content": data, "headers": headers if has_type else {**headers, "Content-Type": mime}}
        if self._encoding == FORM:
            return {"content": urlencode({name: _text(field) for name, field in filled.items()}), "headers": headers}
        files = [(name, item) for name, field in filled.items() for item in _items(field) if isinstance(item, tuple)]
        texts = [(name, (None, _text(field))) for name, field in filled.items() if name not in dict(files)]
        # The library writes this header itself, with the boundary between the parts.
        return {"files": texts + files, "headers": without_content_type(headers)}


def without_content_type(headers: Mapping[str, str]) -> dict[str, str]:
    """Give all the other headers."""
    return {name: value for name, value in headers.items() if name.casefold() != "content-type"}


def _items(field: Any) -> list[Any]:
    """List a form's field, which may hold several files under one name."""
    return field if isinstance(field, list) else [field]


def _is_file_slot(field: Any) -> bool:
    return split_slot(whole_slot(field))[1] == IMAGE_FILE


def _text(field: Any) -> str:
    return field if isinstance(field, str) else json.dumps(field)
