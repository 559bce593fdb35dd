"""Finds the hair, by asking Segment Anything for what lies on top of the head and is not the face."""

import numpy as np
from PIL import Image
from scipy import ndimage

from askance.models.face import landmarks
from askance.models.face.filters import Pixels, blur, blur_within, follow_edges, ramp, resize
from askance.models.face.mesh import Mesh
from askance.models.face.segmenter import SIDE, Points, Segmenter
from askance.models.face.window import INNER_FACE, Window
from askance.stats.arrays import Floats

MOST_ON_FACE = 0.03
LEAST_STABILITY = 0.75
"""Of a mask's area at a strict threshold to that at a lax one. A mask that spills onto clothes has less."""
ABOVE_EARS = np.array([[-1.6, -0.05, 0.9], [1.6, -0.05, 0.9], [1.6, -2.2, 0.9], [-1.6, -2.2, 0.9]])


def hair_mask(image: Image.Image, mesh: Mesh, person: Pixels, segmenter: Segmenter) -> Pixels:
    """Give each pixel's share of hair, for a head that is known to have some."""
    window = Window(image, mesh, 3.8, SIDE)
    encoded, on_person = segmenter.encode(window.square), window.shrink(person)
    skin = window.place(mesh.points[landmarks.SKIN])
    crown = np.array([_under_outline(window, on_person, degrees) for degrees in (-30, 0, 30)])
    prompts: list[Points] = [(crown, skin), (crown[1:2], skin[:3]), (skin, crown), ([*skin, *crown], [])]
    logits = np.array(
        [[resize(blur(one, 0.6), window.shape) for one in three] for three in segmenter.segment(encoded, prompts)]
    )

    inner, oval = window.within(mesh.points[INNER_FACE]), window.within(mesh.points[landmarks.OVAL])
    parts = [one for one in logits[:2].reshape(-1, *window.shape) if (one[inner] > 0).mean() < MOST_ON_FACE]
    stable = [one for one in parts if (one > 0.7).sum() > LEAST_STABILITY * (one > -0.7).sum()]
    hair = max((one > 0 for one in stable or parts), key=np.count_nonzero, default=np.zeros(window.shape, dtype=bool))

    # Short hair at the temples is often missed. It is what the head has there, and the face does not.
    face = max(logits[2] > 0, key=lambda mask: (mask & oval).sum() - (mask & hair).sum())
    above_ears = window.within(mesh.project(ABOVE_EARS))
    head = max(logits[3] > 0, key=lambda mask: mask[above_ears].sum())
    temples = ndimage.binary_opening(head & on_person & above_ears & ~face & ~oval, iterations=2)
    rough = window.restore(window.without_specks(hair | temples, 0.05))
    colours = np.asarray(image, dtype=np.float32) / 255
    return _with_strands(ramp(follow_edges(rough, colours, mesh.unit / 16), 0.1, 0.9), colours, mesh.unit)


def _under_outline(window: Window, person: Pixels, degrees: float) -> Floats:
    """Go up from between the eyes at this angle, and give a point just short of where the person ends."""
    mesh, angle = window.mesh, np.radians(degrees + window.mesh.roll)
    steps = np.arange(0.8, 2.3, 0.02)[:, None] * [np.sin(angle), -np.cos(angle)]
    path = window.place(mesh.project(np.array([0, 0, 0.6])) + steps * mesh.unit)
    inside = ndimage.map_coordinates(person, path[:, ::-1].T, order=0)
    return np.asarray(path[max(int(np.argmin(np.append(inside, False))) - 9, 0)])


def _with_strands(hair: Pixels, colours: Pixels, unit: float) -> Pixels:
    """Near the hair's border, take each pixel's share of hair from its colour, where hair and surroundings differ."""
    nearness = blur(hair, unit / 20)
    inside = blur_within(colours, ramp(nearness, 0.75, 0.95), unit / 12)
    outside = blur_within(colours, ramp(nearness, 0.15, 0.02), unit / 12)
    contrast = ((inside - outside) ** 2).sum(axis=-1)
    share = ramp(((colours - outside) * (inside - outside)).sum(axis=-1) / (contrast + 1e-4), 0.1, 0.85)
    trust = ramp(np.sqrt(contrast), 0.12, 0.3) * ramp(nearness, 0.02, 0.15) * ramp(nearness, 0.97, 0.75)
    return np.asarray(hair + trust * (share - hair))
