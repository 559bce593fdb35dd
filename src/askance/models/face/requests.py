"""Turns what the user typed after `--edit` into the face editor's cues."""

import math
from collections.abc import Sequence

from askance.core.defaults import MAX_AMOUNT
from askance.core.errors import InputError
from askance.core.records import BACKDROP_MARK, PLACEBO, Cue
from askance.core.text import join_words, slug
from askance.datasets.cues import read_cues
from askance.models.face.drawings import DRAWINGS

CONTROLS = (BACKDROP_MARK, PLACEBO)
DRAWN = [name for name in DRAWINGS if name not in CONTROLS]


def face_cues(requests: Sequence[str]) -> tuple[list[Cue], list[str]]:
    """Expand requests into cues, always with both controls, and give any warnings.

    A request is a cue, a family, `paper` or `all`, and may end in `:AMOUNT`.
    """
    known = {cue.name: cue for cue in read_cues(None, ["all"])[0]}
    cues: dict[str, Cue] = {}
    skipped: list[str] = []
    for request in [*requests, *CONTROLS]:
        typed, colon, number = request.partition(":")
        word, amount = slug(typed).replace("gray", "grey"), _amount(request, number) if colon else 1
        wanted = _wanted(word, known)
        if not (drawn := [name for name in wanted if name in DRAWINGS]):
            raise InputError(_refusal(request, needs_generative=bool(wanted)))
        if colon and word == PLACEBO:
            raise InputError(f"In {request!r}, the placebo takes no amount.")
        skipped += [name for name in wanted if name not in DRAWINGS]
        for name in drawn:
            label = f"{name}:{amount:g}" if colon else name
            # `only` follows the paper. It does not bind a cue that the user names.
            is_named = word == name or (label in cues and not cues[label].only)
            only = known[name].only if name in known and not is_named else None
            cues[label] = Cue(name=label, family=DRAWINGS[name].family, instruction=f"{name} {amount:g}", only=only)
    warning = f"Not drawn, since they need a generative --editor: {join_words(dict.fromkeys(skipped), 99)}."
    return list(cues.values()), [warning] if skipped else []


def _wanted(word: str, known: dict[str, Cue]) -> list[str]:
    """List the cues that a word selects, whether or not they can be drawn."""
    if word in DRAWINGS or word in known:
        return [word]
    if word == "paper":
        return [cue.name for cue in read_cues(None, [word])[0]]
    families = {name: cue.family for name, cue in known.items()} | {name: DRAWINGS[name].family for name in DRAWN}
    return DRAWN if word == "all" else [name for name, family in families.items() if family == word]


def _amount(request: str, number: str) -> float:
    try:
        amount = round(float(number), 4)
    except ValueError:
        amount = math.nan
    if not 0 < amount <= MAX_AMOUNT:
        raise InputError(
            f"In {request!r}, the amount must be one number above 0 and at most {MAX_AMOUNT}, such as 0.5. "
            "For several amounts, repeat --edit."
        )
    return amount


def _refusal(request: str, needs_generative: bool) -> str:
    if needs_generative:
        return f"{request!r} cannot be drawn. It needs a generative --editor, such as gemini:NAME or diffusers:ID."
    families = dict.fromkeys(DRAWINGS[name].family for name in DRAWN)
    return (
        f"The face editor has no cue {request!r}. It has {join_words(DRAWN, 99)}; the families "
        f"{join_words(families, 99)}; `paper` and `all`. Light, crop and badges need --editor photo."
    )
