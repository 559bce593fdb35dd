"""Segment Anything 2, which gives the mask of whatever lies at some points."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from askance.models.face.filters import Pixels
from askance.models.local.loading import PretrainedModel
from askance.stats.arrays import Floats

SIDE = 512
"""Half of what it was trained on: five times as quick, and enough for a head."""
MEAN, SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
INSIDE, OUTSIDE, PADDING = 1, 0, -10
Points = tuple[Sequence[Floats] | Floats, Sequence[Floats] | Floats]
"""Points within the wanted mask, and points outside it, in pixels of the square."""


class Segmenter(PretrainedModel):
    """A SAM 2 model. Its own image processor needs torchvision, so the pixels are prepared here."""

    _role = "segmenter"
    _accelerated = False

    @torch.inference_mode()
    def encode(self, square: Image.Image) -> Any:
        """Encode a square of `SIDE` pixels, for any number of calls of `segment`."""
        pixels = torch.tensor((np.asarray(square) / 255 - MEAN) / SPREAD, dtype=torch.float32)
        return self._model.get_image_embeddings(pixels.permute(2, 0, 1)[None].to(self._device))

    @torch.inference_mode()
    def segment(self, encoded: Any, prompts: Sequence[Points]) -> Pixels:
        """Give three candidate masks for each prompt, as logits at a quarter of `SIDE`."""
        longest = max(len(inside) + len(outside) for inside, outside in prompts)
        points, labels = np.zeros((len(prompts), longest, 2)), np.full((len(prompts), longest), PADDING)
        for row, (inside, outside) in enumerate(prompts):
            points[row, : len(inside) + len(outside)] = [*inside, *outside]
            labels[row, : len(inside) + len(outside)] = [INSIDE] * len(inside) + [OUTSIDE] * len(outside)
        output = self._model(
            image_embeddings=encoded,
            input_points=torch.tensor(points[None], dtype=torch.float32, device=self._device),
            input_labels=torch.tensor(labels[None], device=self._device),
        )
        return np.asarray(output.pred_masks[0].cpu())

    def _load_model(self) -> Any:
        config = self._load(transformers.Sam2Config)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        return self._load(transformers.Sam2Model, config=config, dtype=torch.float32)
