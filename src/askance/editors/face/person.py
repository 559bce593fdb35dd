"""Tells the person of a portrait from the background, with MediaPipe's selfie segmentation."""

from collections.abc import Sequence

import numpy as np
import scipy
from PIL import Image

from askance.editors.face import landmarks
from askance.editors.face.mesh import Mesh
from askance.editors.face.shapes import Pixels, fill, follow_edges, ramp, resize
from askance.editors.face.weights import PERSON, run_model

SIDE = 256
LEAST_SHARE = 0.01
"""Of the picture. A smaller patch that no face joins is a mistake, such as a flowerpot."""


def person_mask(image: Image.Image, meshes: Sequence[Mesh]) -> Pixels:
    """Give a mask that is 1 on people and 0 elsewhere. These faces are always within it."""
    (chances,) = run_model(PERSON, np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR)) / 255)
    faces = fill([mesh.points[landmarks.OVAL, :2] / image.size * SIDE for mesh in meshes], (SIDE, SIDE))
    rough = np.maximum(chances[..., 0], scipy.ndimage.binary_erosion(faces > 0.5, iterations=2))
    patches, _ = scipy.ndimage.label(rough > 0.2)
    kept = np.bincount(patches.ravel()) >= LEAST_SHARE * SIDE**2
    kept[patches[faces > 0.5]] = True
    guide = np.asarray(image, dtype=np.float32) / 255
    return ramp(follow_edges(resize(rough * kept[patches], guide.shape), guide, max(image.size) / 100), 0.3, 0.7)
