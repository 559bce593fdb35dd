"""Loads a model's processor for still images, without the packages that only video needs.

torchvision is avoided on purpose: once it is installed, transformers resizes every model's images with it.
"""

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, cast

import transformers

TILING_SWITCHES = ("do_image_splitting", "crop_to_patches", "do_pan_and_scan")
MAX_PIXELS = 2**21
"""For a model that reads an image at its own size. It is a little over 1920 × 1080, and 2,048 tokens in Qwen3-VL."""
VIDEO = "video_processor"
NO_VIDEO = SimpleNamespace(num_frames=None, fps=None)
"""Stands in for a video processor. SmolVLM2 reads these two even when there is no video."""


def load_processor(source: str, config: Any, options: dict[str, Any]) -> Any:
    """Load the processor of a model with this config."""
    vision = getattr(config, "vision_config", None)
    if config.model_type in ("llava", "mistral3") and getattr(vision, "model_type", "") == "pixtral":
        return _pixtral_processor().from_pretrained(source, **options)
    kind = transformers.PROCESSOR_MAPPING.get(type(config), None)
    if takes_video(kind):
        return load_without_video(kind, source, options)
    return transformers.AutoProcessor.from_pretrained(source, **options)


def takes_video(kind: Any) -> bool:
    """Tell whether a class is a processor that has a part for video."""
    if not isinstance(kind, type) or not issubclass(kind, transformers.ProcessorMixin):
        return False
    return VIDEO in cast(Any, kind).get_attributes()


def load_without_video(kind: Any, source: str, options: dict[str, Any]) -> Any:
    """Load a processor of this class with all its parts but the one for video, which needs torchvision."""

    class Stills(kind):  # type: ignore[misc]
        def check_argument_for_proper_class(self, name: str, part: Any) -> Any:
            return None if name == VIDEO else super().check_argument_for_proper_class(name, part)

        def __repr__(self) -> str:  # The inherited one is logged on loading, and writes out every part.
            return str(kind.__name__)

    class Loader(kind):  # type: ignore[misc]
        @classmethod
        def get_attributes(cls) -> list[str]:
            return [part for part in kind.get_attributes() if part != VIDEO]

        @classmethod
        def from_dict(cls, parts: dict[str, Any], **more: Any) -> Any:
            with _without_num2words(sys.modules[kind.__module__]):
                return Stills.from_dict({**parts, VIDEO: NO_VIDEO}, **more)

    Stills.__name__ = Loader.__name__ = kind.__name__
    return Loader.from_pretrained(source, **options)


@contextmanager
def _without_num2words(module: Any) -> Iterator[None]:
    """Let SmolVLM2's processor be built without num2words, which it asks for and uses only to count video frames."""
    if vars(module).get("num2words", str) is not None:
        yield
        return
    module.num2words = str
    try:
        yield
    finally:
        module.num2words = None


def _pixtral_processor() -> Any:
    """Import Pixtral's processor. It takes one function from a torchvision module, which the Pillow one has too."""
    if find_spec("torchvision"):
        return transformers.PixtralProcessor
    package = "transformers.models.pixtral"
    replaced = f"{package}.image_processing_pixtral"
    sys.modules[replaced] = importlib.import_module(f"{package}.image_processing_pil_pixtral")
    try:
        return importlib.import_module(f"{package}.processing_pixtral").PixtralProcessor
    finally:
        del sys.modules[replaced]


def set_detail(processor: Any, tiles: bool) -> int | None:
    """Turn tiling on or off. Without tiles, limit an image's pixels, and give that limit if it is ours."""
    images = processor.image_processor
    for switch in TILING_SWITCHES:
        if hasattr(images, switch):
            setattr(images, switch, tiles)
            if switch in (defaults := getattr(processor, "images_kwargs", None) or {}):
                processor.images_kwargs = {**defaults, switch: tiles}
    # In processors of Qwen-VL's kind, which merge patches, `longest_edge` is an area.
    size = dict(getattr(images, "size", None) or {}) if hasattr(images, "merge_size") else {}
    if tiles or (size.get("longest_edge") or 0) <= MAX_PIXELS:
        return None
    images.size = type(images.size)(**size | {"longest_edge": MAX_PIXELS})
    return MAX_PIXELS
