"""Loads a checkpoint the same way every time."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from typing import Any

import torch
import transformers

from askance.core.errors import InputError
from askance.core.records import Identity
from askance.core.text import format_error, join_words
from askance.models.custom import model_errors
from askance.models.local.accel.bfloat16 import why_declined
from askance.models.local.accel.kernels import speed_up
from askance.models.local.checkpoints import Checkpoint, find_checkpoint
from askance.models.local.devices import (
    AUTO,
    DTYPES,
    PRODUCTS,
    check_dtype,
    check_on_cards,
    choose_device,
    memory_advice,
    own_dtype,
    spreads,
)
from askance.models.local.processors import load_processor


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
        yield
    finally:
        logging.set_verbosity(verbosity)
        if hide_bars:
            logging.enable_progress_bar()
