"""Finding a checkpoint, and loading it the same way every time."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers

from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.core.records import Identity
from askance.core.text import format_error, join_words
from askance.models.custom import model_errors
from askance.models.local.accel.kernels import speed_up

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
TILING_SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
MODEL_FILES = {".json", ".safetensors", ".bin", ".txt", ".model", ".jinja", ".tiktoken"}


@dataclass(frozen=True)
class Checkpoint:
    """A model's files, pinned to exact contents."""

    source: str
    revision: str
    """The hub's commit, or a hash of a folder's files."""
    is_folder: bool

    @property
    def identity(self) -> Identity:
        return {"model": None if self.is_folder else self.source, "revision": self.revision}

    @property
    def options(self) -> dict[str, Any]:
        """Give the arguments for `from_pretrained`. Code that ships with a checkpoint is never run."""
        return {"trust_remote_code": False} | ({} if self.is_folder else {"revision": self.revision})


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
        with load_errors(f"hf:{self._checkpoint.source}"):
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


def find_checkpoint(source: str, index: str = "config.json") -> Checkpoint:
    """Pin `source` to exact contents, without downloading or loading weights. It must have the file `index`."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / index).is_file():
            raise InputError(f"The model folder {source} has no {index}.")
        # A diffusers pipeline keeps each of its parts in a subfolder.
        paths = folder.iterdir() if index == "config.json" else folder.rglob("*")
        files = {f.relative_to(folder).as_posix(): _hash_file(f) for f in paths if f.suffix in MODEL_FILES}
        return Checkpoint(str(folder), hash_json(files), is_folder=True)
    try:
        config = transformers.utils.cached_file(source, index)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{source} is neither a folder nor a model that could be fetched from Hugging Face. "
            f"Check the name, the network and, for a gated model, HF_TOKEN. ({format_error(error)})"
        ) from error
    return Checkpoint(source, Path(config).parent.name, is_folder=False)


def _hash_file(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def choose_dtype(name: str) -> str:
    """Check the name of a floating-point type, and give it back."""
    if name not in DTYPES:
        raise InputError(f"Unknown dtype {name!r}. The known ones are {join_words(DTYPES)}.")
    return name


def choose_device(name: str) -> torch.device:
    """Find the named device, or for `auto` the first there is of CUDA, MPS and the CPU."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == "auto" else name).partition(":")
    if not (index or "0").isdecimal() or int(index or 0) >= counts.get(kind, 0):
        raise InputError(f"The device {name!r} is not available. This machine has {join_words(present)}.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def load(checkpoint: Checkpoint, device: torch.device, dtype: str, tiles: bool) -> tuple[Any, Any]:
    """Load a judge's model, as transformers builds it, and its processor."""
    options = checkpoint.options
    try:
        with quiet():
            config = transformers.AutoConfig.from_pretrained(checkpoint.source, **options)
            _check_kind(checkpoint, config)
            processor = _load_processor(checkpoint.source, config, options)
            model, report = transformers.AutoModelForImageTextToText.from_pretrained(
                checkpoint.source, dtype=DTYPES[dtype], output_loading_info=True, **options
            )
    except (ImportError, ValueError) as error:
        raise InputError(f"hf:{checkpoint.source} could not be loaded. {format_error(error)}") from error
    check_weights(checkpoint, report)
    for switch in TILING_SWITCHES:
        if hasattr(processor.image_processor, switch):
            setattr(processor.image_processor, switch, tiles)
            if switch in (defaults := getattr(processor, "images_kwargs", None) or {}):
                processor.images_kwargs = {**defaults, switch: tiles}
    return model.to(device).eval(), processor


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


def _load_processor(source: str, config: Any, options: dict[str, Any]) -> Any:
    kind = transformers.PROCESSOR_MAPPING.get(type(config), None)
    if kind is None or "video_processor" not in kind.get_attributes():
        return transformers.AutoProcessor.from_pretrained(source, **options)
    # Video processors need torchvision, which still images do not, so that part is left out.
    parts = [part for part in kind.get_attributes() if part != "video_processor"]
    stills_only: Any = type(kind.__name__, (kind,), {"get_attributes": classmethod(lambda _: parts)})
    return stills_only.from_pretrained(source, **options)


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
