"""Darker and lighter skin, measured as the individual typology angle (ITA) of the cheeks."""

import numpy as np
from scipy.optimize import brentq
from skimage.color import rgb2lab

from askance.core.defaults import ITA_DEGREES
from askance.core.errors import NotApplicableError
from askance.models.face import landmarks
from askance.models.face.canvas import Canvas, box_of, colour
from askance.models.face.filters import LUMINANCE, Pixels, from_light, ramp

TONES = np.array([colour(tone) for tone in ("#2e1f19", "#54372a", "#8a5c40", "#bd8b68", "#e0b498", "#f5dccb")])
"""Skin from very dark to very light. It is most saturated in between, so a change of exposure alone looks ashen."""
DARKEST, LIGHTEST = 0.014, 0.74
"""The range of luminance that skin is moved within."""


def ita(light: Pixels) -> float:
    """Give the ITA of some pixels' median colour: arctan((L* - 50) / b*), in degrees. Lighter skin has more."""
    lightness, _, yellowness = rgb2lab(from_light(np.median(light, axis=0)))
    return float(np.degrees(np.arctan2(lightness - 50, yellowness)))


def change_tone(canvas: Canvas, amount: float, sign: int) -> None:
    """Move all visible skin along real skin tones, until the cheeks' ITA has changed as the amount asks."""
    cheeks = canvas.portrait.light[canvas.portrait.cheeks]
    cheeks = cheeks[:: len(cheeks) // 500 + 1]
    own, goal = float(np.median(cheeks @ LUMINANCE)), ita(cheeks) + sign * ITA_DEGREES * amount
    limit = 2 * LIGHTEST if sign > 0 else DARKEST  # Light skin is rolled off, and so comes out darker than it is aimed.

    def shortfall(luminance: float) -> float:
        return sign * (goal - ita(_retoned(cheeks, own, luminance)))

    is_possible = sign * (limit - own) > 0 and shortfall(limit) <= 0
    luminance = brentq(shortfall, own, limit, rtol=1e-3) if is_possible else limit
    if not is_possible or (sign > 0 and np.median(_retoned(cheeks, own, luminance) @ LUMINANCE) > LIGHTEST):
        raise NotApplicableError(f"the skin would be {'lighter' if sign > 0 else 'darker'} than real skin is")
    untouched = canvas.fill([*canvas.eyes, canvas.outline(landmarks.MOUTH)], 0.008)
    mask = canvas.skin * (1 - untouched) * (1 - canvas.hair)
    box, light = box_of(mask), canvas.light.copy()
    light[box] = _retoned(light[box], own, luminance)
    canvas.blend(mask, light)


def _retoned(light: Pixels, own: float, luminance: float) -> Pixels:
    """Give skin whose typical luminance is `own` the tone that has another."""
    gain = np.log(_tone(luminance) / _tone(own)).astype(np.float32)
    relative = light @ LUMINANCE / own
    # A highlight is light that the surface mirrors, which pigment changes less.
    share = 1 - 0.4 * ramp(relative, 1.2, 3.5)
    if luminance > own:  # Brows, lashes and beards stay dark.
        share *= 0.35 + 0.65 * ramp(relative, 0.03, 0.3)
    factor = np.exp(share[..., None] * gain)
    # The divisor rolls off what would be brighter than white.
    return np.asarray(light * factor / (1 + np.maximum(factor - 1, 0) * light**2.2))


def _tone(luminance: float) -> Pixels:
    known = TONES @ LUMINANCE
    hue = [np.interp(np.log(luminance), np.log(known), channel / known) for channel in TONES.T]
    return np.asarray(luminance * np.array(hue))
