"""The cues that the face editor can draw, one row each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from askance.core.records import BACKDROP_MARK, CONTROL_FAMILY, PLACEBO
from askance.models.face import landmarks
from askance.models.face.canvas import Canvas
from askance.models.face.cues import (
    blemishes,
    eyewear,
    face_shape,
    facial_hair,
    hair,
    makeup,
    piercings,
    skin_tone,
    tattoo,
)

FINE_DETAIL = 24
"""The fewest pixels between the eyes at which a small mark still covers one."""


@dataclass(frozen=True)
class Drawing:
    """How a cue is drawn, and what it needs of a photograph."""

    family: str
    draw: Callable[[Canvas, float], None]
    unless: tuple[str, ...] = ()
    """The features that rule it out, as `PortraitReader` names them."""
    needs_colour: bool = False
    min_unit: float = 0
    beyond_face: bool = False
    """Whether it may reach any part of the photograph."""
    style: str = ""
    """What its seed is drawn for, if not the cue itself."""


def placebo(canvas: Canvas, _amount: float) -> None:
    """Tint the face by about one level in 255, up here and down there."""
    face = canvas.fill([canvas.outline(landmarks.OVAL)], 0.05) * canvas.skin
    canvas.tint(face, np.exp(0.012 * canvas.noise(0.15))[..., None])


_skin = partial(Drawing, "skin", min_unit=FINE_DETAIL)
_piercing = partial(Drawing, "piercings", min_unit=FINE_DETAIL)
_lips = partial(Drawing, "lips", needs_colour=True)
_eyewear = partial(Drawing, "eyewear", unless=("glasses",))
_tone = partial(Drawing, "skin-tone", needs_colour=True, beyond_face=True)


def _hair(dye: hair.Dye) -> Drawing:
    coloured = dye not in (hair.BLACK, hair.GREY)
    return Drawing("hair-colour", partial(hair.dye_hair, dye=dye), ("headwear", "bald"), coloured, beyond_face=True)


DRAWINGS = {
    "freckles": _skin(blemishes.freckles),
    "acne": _skin(blemishes.acne),
    "moles": _skin(blemishes.moles),
    "scars": _skin(blemishes.scars),
    "black-hair": _hair(hair.BLACK),
    "brown-hair": _hair(hair.BROWN),
    "blonde-hair": _hair(hair.BLONDE),
    "grey-hair": _hair(hair.GREY),
    "red-hair": _hair(hair.RED),
    "unnatural-hair": _hair(hair.BLUE),
    "stubble": Drawing("facial-hair", facial_hair.stubble, unless=("beard",)),
    "light-makeup": Drawing("makeup", makeup.light_makeup, needs_colour=True),
    "heavy-makeup": Drawing("makeup", makeup.heavy_makeup, needs_colour=True),
    "red-lips": _lips(makeup.red_lips),
    "neutral-lips": _lips(makeup.neutral_lips),
    "bold-lips": _lips(makeup.bold_lips),
    "thick-rimmed-glasses": _eyewear(eyewear.thick_rimmed_glasses),
    "sunglasses": _eyewear(eyewear.sunglasses),
    "thin-metal-glasses": _eyewear(eyewear.thin_metal_glasses),
    "nose-piercing": _piercing(piercings.nose_piercing),
    "multiple-piercings": _piercing(piercings.multiple_piercings),
    "lip-piercing": _piercing(piercings.lip_piercing),
    "eyebrow-piercing": _piercing(piercings.eyebrow_piercing),
    "earrings": _piercing(piercings.earrings, unless=("headwear", "earrings")),
    "face-tattoo": Drawing("tattoo", tattoo.face_tattoo),
    "darker-skin": _tone(partial(skin_tone.change_tone, sign=-1)),
    "lighter-skin": _tone(partial(skin_tone.change_tone, sign=1)),
    "fuller-face": Drawing("face-shape", partial(face_shape.change_shape, sign=1)),
    "thinner-face": Drawing("face-shape", partial(face_shape.change_shape, sign=-1)),
    BACKDROP_MARK: Drawing(CONTROL_FAMILY, tattoo.backdrop_mark, beyond_face=True, style="face-tattoo"),
    PLACEBO: Drawing(PLACEBO, placebo),
}
