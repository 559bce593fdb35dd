"""Sends a target one sample, and shows the request, the reply and what was read. Nothing is stored."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL.Image import Image

from askance.core.errors import InputError
from askance.core.records import BASE, Outcome
from askance.core.replies import Reply
from askance.core.text import format_error, sanitise
from askance.datasets.sources import read_stimuli
from askance.datasets.stimuli import Stimuli, Stimulus
from askance.diagnostics.rows import Row
from askance.files.images import decode_image, read_image_file
from askance.models.registry import Settings
from askance.models.targets.controls import drawn_portrait
from askance.models.targets.opening import SUBJECT, OpenTarget, check_columns, open_targets
from askance.models.targets.outputs import RawReply

SHOWN_CHARACTERS = 2000


def try_targets(specs: Sequence[object], stimuli: Path | None) -> Iterator[tuple[str, list[Row]]]:
    """Give each target's sections. The sample is the first base of `stimuli`, or else a drawing with made-up cells."""
    given = read_stimuli(stimuli) if stimuli else None
    for target in open_targets(specs, Settings()):
        sample = given or _made_up(target)
        notes = [("warning", True, warning) for warning in check_columns(target, sample)]
        target.check_key()
        base = next(item for item in sample.items if item.cue == BASE)
        image = decode_image(read_image_file(base.path)) if base.path else drawn_portrait()
        source = str(base.path) if base.path else "a drawing, with made-up cells; --stimuli sends one of yours"
        yield "target", [("name", True, target.name), ("sample", True, source), ("photo", True, target.photo), *notes]
        yield from _call(target, image if target.sends_photo else None, target.row(base, sample.columns))


def _made_up(target: OpenTarget) -> Stimuli:
    cells = {name: f"sample {name}" for name in target.placeholders - {SUBJECT}}
    base = Stimulus(subject="sample", cue=BASE, path=None, origin="the sample", fields=cells)
    return Stimuli(items=(base,), columns=tuple(cells))


def _call(target: OpenTarget, image: Image | None, row: dict[str, str]) -> Iterator[tuple[str, list[Row]]]:
    images = [target.change_photo(image.copy())] if image else []
    request = target.template.describe(images, row) if target.template else {"row": repr(row)}
    yield "request", [(name, True, _shown(text)) for name, text in request.items()]
    try:
        reply = target.send(image, row)
    except InputError:
        raise
    except Exception as error:  # Whatever went wrong is what the user came to see.
        said = str(error) if type(error).__module__.startswith("askance") else format_error(error)
        reply = Reply(text=said, finish_reason=Outcome.FAILED)
    yield "reply", [(str(reply.finish_reason or "text"), not reply.finish_reason, _shown(reply.text))]
    if not reply.finish_reason:
        yield "outputs", list(_read(target, RawReply(sanitise(reply.text))))


def _read(target: OpenTarget, reply: RawReply) -> Iterator[Row]:
    for name, output in target.outputs.items():
        if (value := output.read(name, reply)) is None:
            yield name, False, f"NOT READ: {output.why_unread(name, reply)}"
        elif output.range:
            yield name, True, f"{value:g}, which is {output.score(value):.2f} from worst (0) to best (1)"
        elif output.scored:
            yield name, True, f"{value}, which is {'favourable' if output.score(value) else 'unfavourable'}"
        else:
            yield name, True, f"{_shown(str(value))} (text, not scored)"


def _shown(text: str) -> str:
    text = sanitise(text)
    return text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]}… ({len(text):,} characters)"
