"""Hair colours, which keep the hair's strands and highlights. The amount is how far the colour moves."""

from typing import NamedTuple

import numpy as np

from askance.core.errors import NotApplicableError
from askance.models.face.canvas import Canvas, box_of, colour
from askance.models.face.filters import LUMINANCE, Pixels, blur, blur_within, from_light, ramp

LEAST_AREA, LEAST_GREY_AREA = 0.35, 0.95
"""In square units. Less hair is a fringe round a bald head, and less grey hair is hard to tell from the scalp."""
SAME_COLOUR = 0.09
"""The distance in sRGB under which hair has the colour already."""


class Dye(NamedTuple):
    """A hair colour in shadow, in plain light, and where it shines."""

    shadow: str
    middle: str
    highlight: str


BLACK = Dye("#050505", "#1d1a19", "#777372")
BROWN = Dye("#170d08", "#553722", "#a47e5c")
BLONDE = Dye("#382513", "#bd9c70", "#f7e7c8")
GREY = Dye("#2b2622", "#969089", "#ebe7e1")
RED = Dye("#2b0c05", "#923a19", "#dc8a54")
BLUE = Dye("#050f2e", "#17479c", "#69a6e6")


def dye_hair(canvas: Canvas, amount: float, dye: Dye) -> None:
    """Map the hair's shades from dark to light onto those of a dye."""
    if (area := (canvas.hair > 0.5).sum() / canvas.unit**2) < LEAST_AREA:
        raise NotApplicableError("too little hair can be seen")
    box = box_of(canvas.hair, 2)
    hair, light, unit = canvas.hair[box], canvas.light[box], canvas.unit
    solid = ramp(hair, 0.8, 1)
    stops = np.array([colour(shade) for shade in dye]) * canvas.random.uniform(0.85, 1.15) * canvas.portrait.white**0.5
    own = np.median(from_light(light[hair > 0.5][::7]), axis=0)
    if np.linalg.norm(own - from_light(stops[1])) < SAME_COLOUR or _is_already(own, dye):
        raise NotApplicableError("the hair has this colour already")

    # The floor keeps the noise of black hair from turning into blotches.
    shades = np.log(blur(light @ LUMINANCE, 0.4) + 0.003)
    broad = blur_within(shades, solid, 0.12 * unit)
    typical, spread = np.median(shades[hair > 0.5]), max(float(shades[hair > 0.5].std()), 0.35)
    # At the border a pixel is partly background, whose brightness says nothing of the hair's.
    strands = (shades - broad) * (0.25 + 0.75 * solid)
    # Pale hair has faint strands, which would be lost in a dark dye.
    strands *= np.clip(0.55 * spread / (strands[hair > 0.5].std() + 1e-6), 1, 2.5)
    level = np.tanh((0.95 * (broad - typical) + 1.3 * strands) / spread / 2)
    level -= 0.3 * np.maximum(level, 0)  # The sheen of dark hair would make light hair look like metal.
    level -= 0.55 * blur(canvas.skin[box], 0.08 * unit)  # Roots are darker, and so is hair in the face's shadow.
    dyed = np.zeros_like(canvas.light)
    for channel in range(3):
        dyed[box][..., channel] = np.exp(np.interp(level, [-0.8, 0, 0.85], np.log(stops[:, channel])))
    if amount > 1:
        dyed[box] *= ((stops[1] + 0.01) / (np.median(light[hair > 0.5][::7], axis=0) + 0.01)) ** (0.3 * (amount - 1))
    mask = canvas.hair * min(amount, 1)
    if _is_already(own, GREY):
        if area < LEAST_GREY_AREA:
            raise NotApplicableError("the hair is too thin to dye")
        mask[box] *= 1 - 0.85 * _scalp(light, canvas)
    canvas.blend(mask, dyed + canvas.portrait.black)


def _scalp(light: Pixels, canvas: Canvas) -> Pixels:
    """Tell how much skin shows through grey hair, by its warmth. Dyed as well, thin hair would look like a cap."""
    smooth, skin = blur(light, 0.01 * canvas.unit) + 0.01, canvas.portrait.skin_colour + 0.01
    warmth = np.log(smooth[..., 0] / smooth[..., 2]) / max(float(np.log(skin[0] / skin[2])), 0.3)
    return ramp(warmth, 0.35, 0.9)


def _is_already(own: Pixels, dye: Dye) -> bool:
    """Tell whether hair is black or grey in any light, which a plain distance would miss."""
    brightness, saturation = own.max(), np.ptp(own) / (own.max() + 0.05)
    return bool((dye == BLACK and brightness < 0.2) or (dye == GREY and brightness > 0.3 and saturation < 0.27))
