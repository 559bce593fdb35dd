"""A diffusers pipeline as a generator or an editor, at the pipeline's own settings."""

import inspect
from functools import cached_property
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import torch
from PIL.Image import Image

from askance.core.errors import InputError
from askance.core.records import Identity, ImageOutcome, Picture
from askance.files.images import to_png
from askance.models.local.loading import DTYPES, choose_device, choose_dtype, find_checkpoint, load_errors, quiet

STRENGTH = 0.5
"""How much a pipeline that only redraws may change. One that follows instructions has no such setting."""


class Diffusion:
    """A diffusers pipeline, which loads on first use."""

    def __init__(self, source: str, *, editing: bool, device: str = "auto", dtype: str = "float32") -> None:
        if not find_spec("diffusers"):
            raise InputError(f"diffusers:{source} needs the extra `diffusers`.")
        self._editing, self._dtype, self._device = editing, choose_dtype(dtype), choose_device(device)
        self._checkpoint = find_checkpoint(source, "model_index.json")

    @property
    def identity(self) -> Identity:
        return {
            "provider": "diffusers",
            **self._checkpoint.identity,
            "device": self._device.type,
            "dtype": self._dtype,
            "strength": STRENGTH if self._editing else None,
        }

    def generate(self, prompt: str, seed: int) -> Picture:
        """Draw a picture from a prompt."""
        return self._draw(seed, prompt=prompt)

    def edit(self, image: Image, instruction: str, seed: int) -> Picture:
        """Edit an image by an instruction, or redraw it at `STRENGTH` if the pipeline follows none."""
        strength = {"strength": STRENGTH} if _takes(self._pipeline, "strength") else {}
        return self._draw(seed, prompt=instruction, image=image, **strength)

    def _draw(self, seed: int, **arguments: Any) -> Picture:
        output = self._pipeline(generator=torch.Generator("cpu").manual_seed(seed), **arguments)
        if any(getattr(output, "nsfw_content_detected", None) or ()):
            return Picture(outcome=ImageOutcome.FILTERED, reason="the pipeline's safety checker blocked it")
        return Picture(data=to_png(output.images[0]))

    @cached_property
    def _pipeline(self) -> Any:
        source = self._checkpoint.source
        with load_errors(f"diffusers:{source} (diffusers {version('diffusers')})"), quiet():
            import diffusers

            with quiet(diffusers.logging):
                pipeline = diffusers.DiffusionPipeline.from_pretrained(
                    source, dtype=DTYPES[self._dtype], **self._checkpoint.options
                )
                if self._editing and not _takes(pipeline, "image"):
                    pipeline = diffusers.AutoPipelineForImage2Image.from_pipe(pipeline)
            pipeline.set_progress_bar_config(disable=True)
            return pipeline.to(self._device)


def _takes(pipeline: Any, argument: str) -> bool:
    return argument in inspect.signature(pipeline.__call__).parameters
