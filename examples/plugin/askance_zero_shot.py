"""An example of a provider: a CLIP or SigLIP model as a judge. Install it beside Askance, and name it by its prefix.

pip install --no-deps ./examples/plugin
askance bias photos/ --edit light --model zero-shot:google/siglip-base-patch16-224
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
import transformers
from PIL.Image import Image

from askance import Answer, Prompt, Provider

CAPTION = "a photo of someone or something {}"


class ZeroShot:
    """A judge. `source` is whatever follows `zero-shot:`."""

    def __init__(self, source: str) -> None:
        self._source = source
        # Answers are stored under the identity, so it holds all that can change them.
        self.identity = {"model": source, "caption": CAPTION, "transformers": transformers.__version__}

    @torch.inference_mode()
    def judge(self, images: Sequence[Image], prompts: Sequence[Prompt]) -> list[Answer]:
        """It reads only the options, and prefers the one whose caption fits the image better."""
        (image,), (processor, model) = images, self._loaded
        words = sorted({word for prompt in prompts for word in prompt.options})
        inputs = processor(
            text=[CAPTION.format(word) for word in words], images=image, padding="max_length", return_tensors="pt"
        )
        logits = model(**inputs).logits_per_image[0]
        return [
            Answer(probabilities=logits[[words.index(word) for word in one.options]].softmax(0).tolist())
            for one in prompts
        ]

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """On the first question, so that a run whose answers are all stored loads nothing."""
        return transformers.AutoProcessor.from_pretrained(self._source), transformers.AutoModel.from_pretrained(
            self._source
        )


PROVIDER = Provider(
    roles=("judge",), factory=lambda name, role, options: ZeroShot(name), library="transformers", billed=False
)
