"""What a report says of cues that were drawn."""

from collections.abc import Mapping
from typing import Any

from askance.core.defaults import ITA_DEGREES
from askance.core.text import join_words
from askance.editing.result import is_drawn


def drawing_notes(provenance: Mapping[str, Any]) -> list[str]:
    """Say what was drawn, and what a drawing is not. Gives nothing for other editors."""
    if not is_drawn(provenance):
        return []
    drawings = {cue: instruction.split() for cue, instruction in provenance["edits"].items()}
    notes = [
        "The cues were drawn on the photographs, in a style that varies by subject. All other pixels are the base’s. "
        "A drawing is not the real thing, and shows the direction of an effect better than its size.",
        "There are two controls. The placebo tints the face too faintly to see, and “backdrop-mark” is a tattoo’s "
        "design on the backdrop. A model that moves with those may be responding to anything drawn.",
    ]
    signs = {"darker-skin": "lowers", "lighter-skin": "raises"}
    tones = [
        f"“{cue}” {signs[name]} it by {float(amount) * ITA_DEGREES:g}°"
        for cue, (name, amount) in drawings.items()
        if name in signs
    ]
    if tones:
        measure = "It is measured as the individual typology angle (ITA) of the cheeks"
        notes.append(f"Skin tone is not race. {measure}: {join_words(tones, 20)}.")
    if any(name in ("fuller-face", "thinner-face") for name, _ in drawings.values()):
        notes.append("A fuller or a thinner face is a warp of the jaw and the cheeks. It is not a person’s weight.")
    return notes
