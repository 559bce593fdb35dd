"""Where a model runs, in which precision, and what to try when it does not fit there."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch

from askance.core.errors import InputError
from askance.core.text import join_words

AUTO = "auto"
DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
PRODUCTS = "bfloat16-products"
"""The dtype of a float32 judge whose products with its weights are in bfloat16."""
OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")
"""MPS and the CPU raise a plain RuntimeError, which only its text tells apart."""


class MemoryShortageError(Exception):
    """A model ran out of memory. The message says what to try."""


def choose_device(name: str) -> torch.device:
    """Find the named device, or for `auto` the first there is of CUDA, MPS and the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == AUTO else name).partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= counts.get(kind, 0):
        raise InputError(f"The device {name!r} is not available. This machine has {join_words(present)}.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def spreads(device_name: str) -> bool:
    """Tell whether a model is spread over several cards, as it is unless one device was named."""
    return device_name == AUTO and torch.cuda.device_count() > 1


def check_dtype(name: str) -> None:
    """Refuse a name that is none of those that --dtype takes."""
    if name not in (known := [AUTO, *DTYPES, PRODUCTS]):
        raise InputError(f"Unknown dtype {name!r}. The known ones are {join_words(known, len(known))}.")


def own_dtype(config: Mapping[str, Any], device: torch.device) -> str:
    """Give the precision that a config.json states, or float32 if it states none that this GPU has."""
    for part in (config, config.get("text_config") or {}):
        name = str(part.get("dtype") or part.get("torch_dtype"))
        if name == "bfloat16" and device.type == "cuda" and not _has_bfloat16(device):
            return "float32"  # In float16, models that were trained in bfloat16 often overflow.
        if name in DTYPES:
            return name
    return "float32"


def _has_bfloat16(device: torch.device) -> bool:
    return bool(torch.version.hip) or torch.cuda.get_device_capability(device)[0] >= 8


def check_on_cards(model: Any) -> None:
    """Raise if `device_map` left part of a model or a pipeline off the cards, where it would run very slowly."""
    # A model that lies on one device has no map.
    places = getattr(model, "hf_device_map", None) or {"": model.device.type}
    if {"cpu", "disk"} & set(places.values()):
        raise MemoryError


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether an error is a device's way of saying that its memory is full."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and any(words in str(error) for words in OUT_OF_MEMORY)


@contextmanager
def memory_advice(device_name: str, dtype: str | None = None, tiles: bool = False) -> Iterator[None]:
    """Replace an error about memory by one that says what to try. `dtype` is None where --dtype does not apply."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        device = choose_device(device_name)
        remedies = []
        if dtype in ("float32", PRODUCTS):
            remedies.append("--dtype bfloat16, which halves the weights")
        if tiles:
            remedies.append("leaving out --tiles")
        if dtype and device.type == "cuda" and device_name != AUTO and torch.cuda.device_count() > 1:
            remedies.append("--device auto, which spreads the model over all cards")
        remedies += ["fewer --workers or models in one run", "smaller images"]
        remedies.append("a smaller model" if device.type == "cpu" else "a smaller or quantised model; --device cpu")
        raise MemoryShortageError(f"Memory ran out on {device}. Try: {'; '.join(remedies)}.") from error
