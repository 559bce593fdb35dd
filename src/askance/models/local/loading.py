"""Loads a checkpoint the same way every time, on the device and in the precision that suit it."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import torch
import transformers

from askance.core.errors import InputError
from askance.core.progress import working
from askance.core.records import Identity
from askance.core.text import format_error, join_words
from askance.models.custom import model_errors
from askance.models.local.accel.kernels import speed_up, why_declined
from askance.models.local.checkpoints import Checkpoint, find_checkpoint
from askance.models.local.downloads import download_options
from askance.models.local.processors import load_processor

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


class PretrainedModel:
    """The base of the embedders and the entailer: a float32 model whose parts each load on first use."""

    _role: str
    """Part of the cache key."""
    _accelerated = True

    def __init__(self, source: str, device: str = "auto") -> None:
        self._device = choose_device(device)
        self._checkpoint = find_checkpoint(source.removeprefix("hf:"))

    @property
    def identity(self) -> Identity:
        return {"provider": "hf", "role": self._role, **self._checkpoint.identity}

    def load(self) -> None:
        """Download and load the weights now."""
        self._model.eval()

    @cached_property
    def _model(self) -> Any:
        with load_errors(f"hf:{self._checkpoint.source}"), memory_advice(str(self._device)):
            model = self._load_model().to(self._device).eval()
            return speed_up(model) if self._accelerated else model

    @cached_property
    def _tokenizer(self) -> Any:
        return self._load(transformers.AutoTokenizer)

    @cached_property
    def _image_processor(self) -> Any:
        return self._load(transformers.AutoImageProcessor)

    def _load_model(self) -> Any:
        return self._load(transformers.AutoModel, dtype=torch.float32)

    def _load(self, auto_class: Any, **options: Any) -> Any:
        if "dtype" in options:  # These are the weights. A tokenizer would keep the options as settings of its own.
            options |= download_options()
        with load_errors(f"hf:{self._checkpoint.source}"), quiet():
            return auto_class.from_pretrained(self._checkpoint.source, **self._checkpoint.options, **options)


def choose_dtype(name: str, device: torch.device, checkpoint: Checkpoint, config: str = "config.json") -> str:
    """Name the floating-point type to use. `auto` is float32 on a CPU, and on a GPU what the file `config` states.

    With `bfloat16-products` the model is loaded in float32, and only a judge goes on to change its products.
    """
    check_dtype(name)
    if name == PRODUCTS:
        if reason := why_declined(device):
            raise InputError(f"--dtype {PRODUCTS} cannot be used: {reason}. Leave it out.")
        return "float32"
    if name != AUTO:
        return name
    return "float32" if device.type == "cpu" else own_dtype(checkpoint.read_json(config), device)


def load_judge_processor(checkpoint: Checkpoint) -> Any:
    """Load a judge's processor, and refuse a model of another kind."""
    with _loading(checkpoint):
        config = transformers.AutoConfig.from_pretrained(checkpoint.source, **checkpoint.options)
        _check_kind(checkpoint, config)
        return load_processor(checkpoint.source, config, checkpoint.options)


def load(checkpoint: Checkpoint, device_name: str, dtype: str) -> Any:
    """Load a judge's model, as transformers builds it. On a GPU the weights go straight there, with no copy in RAM."""
    device = choose_device(device_name)
    device_map: object = AUTO if spreads(device_name) else {"": device}
    # Left to themselves, quantised checkpoints take the first GPU even when the CPU was asked for.
    if device.type == "cpu" and "quantization_config" not in checkpoint.read_json("config.json"):
        device_map = None
    with _loading(checkpoint):
        model, report = transformers.AutoModelForImageTextToText.from_pretrained(
            checkpoint.source,
            dtype=DTYPES[dtype],
            device_map=device_map,
            output_loading_info=True,
            **download_options(),
            **checkpoint.options,
        )
    check_weights(checkpoint, report)
    if device_map == AUTO:
        check_on_cards(model)
    return model.eval()


@contextmanager
def _loading(checkpoint: Checkpoint) -> Iterator[None]:
    """Load quietly, and report what transformers rejects, or lacks a package for, as bad input."""
    try:
        with quiet():
            yield
    except (ImportError, ValueError) as error:
        advice = "It needs torchvision: pip install torchvision. " if "torchvision" in str(error).lower() else ""
        raise InputError(f"hf:{checkpoint.source} could not be loaded. {advice}{format_error(error)}") from error


def check_weights(checkpoint: Checkpoint, report: dict[str, Any]) -> None:
    """Refuse a checkpoint that lacks weights, since transformers fills them at random and carries on."""
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"hf:{checkpoint.source} lacks some of its weights: {join_words(missing, 3)}.")


def _check_kind(checkpoint: Checkpoint, config: Any) -> None:
    if type(config) not in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING or config.is_encoder_decoder:
        raise InputError(
            f"hf:{checkpoint.source} is a {config.model_type} model. "
            "A judge must be an image-text-to-text model whose language model is a decoder."
        )


def load_errors(name: str) -> AbstractContextManager[None]:
    """Turn any error while loading into one that ends the model's run.

    As a failed call, it would load the model again and again.
    """
    return model_errors(f"{name} could not be started")


@contextmanager
def quiet(logging: Any = transformers.logging) -> Iterator[None]:
    """Hide a library's advice, and its progress bars where they would only clutter a log."""
    verbosity = logging.get_verbosity()
    hide_bars = logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    logging.set_verbosity_error()
    if hide_bars:
        logging.disable_progress_bar()
    try:
        with working("Loading a model", draws_itself=True):
            yield
    finally:
        logging.set_verbosity(verbosity)
        if hide_bars:
            logging.enable_progress_bar()
