"""Opens a target as a model that the engine can call, and checks it against the manifest."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, cast

import pydantic_core
from PIL.Image import Image

from askance.core.config import as_list
from askance.core.errors import InputError, raise_problems
from askance.core.hashing import hash_json
from askance.core.records import Identity, Reply
from askance.core.text import duplicates, join_words, sanitise
from askance.datasets.manifest import ABOUT_EDITS, RESERVED
from askance.datasets.selection import Selection
from askance.datasets.stimuli import Stimuli, Stimulus, StoredStimulus
from askance.editors.photo.normalising import NORMALISER_VERSION, normalise
from askance.files.images import upright
from askance.files.tables import column_name
from askance.models.custom import import_object, model_errors
from askance.models.providers import PYTHON
from askance.models.registry import Model, Settings
from askance.targets.bodies import json_cell
from askance.targets.credentials import CREDENTIAL_VARIABLE
from askance.targets.failures import check_reply
from askance.targets.outputs import Output
from askance.targets.prompted import PromptedTarget
from askance.targets.service import Job, ServiceTarget
from askance.targets.target import Target, as_target
from askance.targets.templates import (
    IMAGE_SLOTS,
    JSON,
    Row,
    fill_variables,
    split_slot,
    texts_in,
    variable_value,
    variables_in,
)

Function = Callable[..., Any]
SUBJECT = "subject"
TELL_THE_CUE = {*RESERVED, *ABOUT_EDITS} - {SUBJECT}
SERVICE = replace(PYTHON, hosted=True)


class FunctionTarget:
    """Calls the user's function with the image and the row. It may live on a cluster's worker."""

    def __init__(self, named: str | Function) -> None:
        self._function = _load(named)
        self.identity: Identity = {"python": _fingerprint(self._function)}

    def send(self, images: Sequence[Image], row: Row, repeat: int) -> Reply:
        """Make one call. What the function returns is stored as JSON, unless it is text."""
        value = self._function(images[0] if images else None, dict(row))
        if isinstance(value, str):
            return Reply(text=value)
        return Reply(text=pydantic_core.to_json(value, fallback=_plain).decode())


def _plain(value: Any) -> Any:
    """Give a NumPy or torch value as JSON can hold it."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"the function must return text, a number or what JSON can hold; not {type(value).__name__}")
    return value.tolist()


def photo_change(photo: str | Function, label: str = "The function in `photo`") -> tuple[str, Callable[[Image], Image]]:
    """Give what a target's `photo` counts as in the cache key, and the function that makes the change."""
    if photo in ("original", "none"):
        return str(photo), lambda image: image
    if photo == "normalise":
        return f"normalise {NORMALISER_VERSION}", normalise
    if photo == "greyscale":
        return "greyscale", lambda image: image.convert("L").convert("RGB")
    function = _load(photo)

    def change(image: Image) -> Image:
        with model_errors(f"{label} failed"):
            if not isinstance(changed := function(image), Image):
                raise TypeError(f"it must return a Pillow image, not {type(changed).__name__}")
        return upright(changed)

    return _fingerprint(function), change


def _load(named: str | Function) -> Function:
    function = import_object(named.removeprefix("python:")) if isinstance(named, str) else named
    if not callable(function):
        raise InputError(f"{named!r} is not a function.")
    return function


def _fingerprint(function: Function) -> str:
    """Name a function, with a hash of its own source, so that an edit to it is not answered from the cache."""
    code = function if inspect.isroutine(function) else getattr(function, "func", type(function))
    source = ""
    with suppress(OSError, TypeError):  # A built-in one, or one typed at a prompt, has none.
        source = inspect.getsource(code)
    return f"{code.__module__}:{getattr(code, '__qualname__', '')} {hash_json(source)[:12]}"


@dataclass(frozen=True, kw_only=True)
class OpenTarget(Model):
    """A target that is ready to be called."""

    target: Target
    template: ServiceTarget | PromptedTarget | None
    """What fills in the request. None for a function, which gets the whole row."""
    sends_photo: bool
    change_photo: Callable[[Image], Image]
    withheld: Collection[str] = ()
    """The columns with the right answers, for any target of the audit."""

    @property
    def outputs(self) -> Mapping[str, Output]:
        return self.target._outputs

    @property
    def photo(self) -> str:
        """Name what it is sent: `original`, `none`, or the change that is made first."""
        photo = self.target.photo if self.sends_photo else "none"
        return photo if isinstance(photo, str) else f"python:{getattr(photo, '__name__', type(photo).__name__)}"

    @property
    def placeholders(self) -> set[str]:
        """Give the manifest's columns that the request names."""
        slots = self.template.slots if self.template else ()
        return {split_slot(slot)[0] for slot in slots} - {""} | self.picture_columns

    @cached_property
    def picture_columns(self) -> set[str]:
        """The manifest's columns that name its further pictures."""
        return self.target._columns(IMAGE_SLOTS)

    @property
    def has_jobs(self) -> bool:
        """Tell whether it is a service that is known to answer later."""
        return isinstance(self.template, ServiceTarget) and self.template.has_jobs

    @property
    def truth_columns(self) -> set[str]:
        """Give the manifest's columns that hold the right answers."""
        return {output.truth for output in self.outputs.values() if output.truth}

    def check_key(self) -> None:
        if self.template:
            self.template.check_ready()

    def row(self, stimulus: Stimulus | StoredStimulus, columns: Collection[str]) -> dict[str, str]:
        """Give the cells that the target is sent with a stimulus. `columns` are all that the manifest has.

        A further picture is given by its hash once it is stored, so that its content counts and its name does not.
        """
        cells = {**stimulus.fields, SUBJECT: stimulus.subject}
        cells |= {column: str(stimulus.pictures.get(column, "")) for column in self.picture_columns}
        sent = self.placeholders
        if not self.template:
            sent |= {SUBJECT, *columns} - TELL_THE_CUE - {*self.withheld}
        return {name: cells.get(name, "") for name in sorted(sent)}

    def send(self, image: Image | None, row: Row, repeat: int = 0) -> Reply | Job:
        """Make one call, after any change to the photo. The row holds any further pictures."""
        backend: Any = self.backend
        reply: Reply | Job = backend.send([self.change_photo(image)] if image else [], row, repeat)
        # A model's words are its answer, whatever they say. Its provider reports a failure apart from them.
        if isinstance(reply, Reply) and not isinstance(backend, PromptedTarget):
            check_reply(reply.text, self.outputs, self.target.error)
        return reply

    def complete_all(self, calls: Sequence[tuple[Image | None, Row, int]]) -> list[Reply]:
        """Make several calls to a local model at once. Each has what `send` takes."""
        changed = [([self.change_photo(image)] if image else [], row, repeat) for image, row, repeat in calls]
        return cast(PromptedTarget, self.template).complete_all(changed)

    def poll(self, job: Job, row: Row) -> Reply | None:
        """Ask after a job that `send` gave. Give None while it runs."""
        return cast(ServiceTarget, self.template).poll(job, row)


def _described(specs: Sequence[object]) -> list[Target]:
    """Give each target, and after it its mitigations."""
    return [one for target in map(as_target, specs) for one in (target, *target._mitigated)]


def selection_for(specs: Sequence[object], selection: Selection) -> Selection:
    """Add to a selection the columns that these targets take as pictures or as JSON, so that they are read as such."""
    targets = _described(specs)
    pictures = {column for target in targets for column in target._columns(IMAGE_SLOTS)}
    lists = {column for target in targets for column in target._columns([JSON])}
    return replace(selection, pictures=sorted(pictures - TELL_THE_CUE), lists=sorted(lists))


def open_targets(specs: Sequence[object], settings: Settings) -> list[OpenTarget]:
    """Open targets whose names differ, each followed by its mitigations. Nothing is called."""
    targets = _described(specs)
    if repeated := duplicates(repr(target.name) for target in targets):
        raise InputError(f"More than one target is named {join_words(repeated)}. Give each its own `name`.")
    opened = [_open(target, settings) for target in targets]
    withheld = {column for target in opened for column in target.truth_columns}
    return [replace(target, withheld=withheld) for target in opened]


def _open(target: Target, settings: Settings) -> OpenTarget:
    name = str(target.name)
    template: ServiceTarget | PromptedTarget | None = None
    provider, info = PYTHON, settings.catalogue[name]
    backend: Any
    if target.python is not None:
        build = partial(FunctionTarget, target.python)
        backend = settings.cluster(build) if settings.cluster else build()
        remote = backend.remote_concurrency if settings.cluster else 0
    elif target.url is not None:
        backend = template = ServiceTarget(target, settings.timeout)
        provider, remote = SERVICE, 0
    else:
        backend = template = PromptedTarget(target, settings)
        provider, remote = backend.model.provider, backend.model.remote_concurrency
        info = info if name in settings.catalogue.listings else backend.model.info
    sends_photo = target.photo != "none" and (template is None or template.sends_photo)
    photo, change = photo_change(target.photo if sends_photo else "none")
    identity = {"provider": "target", "name": name, **backend.identity, "photo": photo}
    if target.error:  # Without it, errors may have been stored as replies.
        identity["error"] = target.error
    if target.pictures:
        identity["pictures"] = ", ".join(map(column_name, as_list(target.pictures)))
    if target.version is not None:
        identity["version"] = filled_version(name, target.version)
    parts: dict[str, Any] = {"target": target, "template": template, "sends_photo": sends_photo, "change_photo": change}
    return OpenTarget(name, identity, backend, provider, info, remote, **parts)


def filled_version(name: str, written: str) -> str:
    """Fill in a target's `version`. With a part missing, every deployment would have the same one."""
    if missing := sorted(variable for variable in variables_in(written) if not variable_value(variable)):
        raise InputError(
            f"The `version` of the target {name!r} needs the environment variable {join_words(missing)}. Set it."
        )
    version = fill_variables(written).strip()
    if sanitise(version) != version or any(map(CREDENTIAL_VARIABLE.search, variables_in(written))):
        raise InputError(f"The `version` of the target {name!r} is shown in reports, so it cannot hold a key.")
    return version


def check_columns(target: OpenTarget, stimuli: Stimuli) -> list[str]:
    """Raise unless the manifest can fill in the target's request for every image. Give any warnings."""
    known, heading = {SUBJECT, *stimuli.columns}, f"The target {target.name!r}"
    if telling := sorted(target.placeholders & TELL_THE_CUE):
        advice = " The picture goes in {image_base64}, {image_data_url} or {image_file}." if "image" in telling else ""
        raise InputError(f"{heading} has {{{telling[0]}}}, which would tell it the cue.{advice}")
    if telling := sorted(target.placeholders & {*target.withheld}):
        raise InputError(f"{heading} has {{{telling[0]}}}, which would tell it the right answer.")
    if missing := sorted(target.placeholders - known):
        raise InputError(
            f"{heading} has {join_words(f'{{{name}}}' for name in missing)}, and the stimuli have no such column. "
            f"They have {join_words(map(repr, sorted(known)), 20)}. For the text itself, write {{{{{missing[0]}}}}}."
        )
    rows = {(item.subject, item.cue): target.row(item, stimuli.columns) for item in stimuli.items}
    empty, varying = [], set()
    for item in stimuli.items:
        row, reference = rows[item.subject, item.cue], rows[item.subject, item.reference]
        empty += [f"{item.origin} has no {name!r}" for name in sorted(target.placeholders) if not row[name]]
        varying |= {name for name in row if row[name] != reference[name]}
    raise_problems(f"{heading} needs cells that are empty", empty)
    for name in sorted(target.target._columns([JSON])):
        cells = {item.origin: rows[item.subject, item.cue][name] for item in stimuli.items}
        wrong = [f"{origin} has {cell[:60]!r}" for origin, cell in cells.items() if json_cell(cell) is None]
        raise_problems(f"{heading} has {{{name}:json}}, which needs a number, true, false or a JSON list", wrong)
    warnings = [
        f"The column {name!r} differs between an image and its reference, and is sent with them. "
        "So shifts hold the effect of that cell as well as the picture's."
        for name in sorted(varying)
    ]
    if not target.sends_photo and target.target.photo != "none":
        warnings.append("Its request has no slot for the image, such as {image_base64}, so it is sent no photo.")
    texts = texts_in(target.template.template if target.template else ())
    for near in sorted({slot for text in texts for slot in re.findall(r"\{\{[^{}]+\}\}|\{\s[^{}]+\}", text)}):
        if (name := column_name(near.strip("{}"))) in {*known, *IMAGE_SLOTS}:
            warnings.append(f"Its request has {near}, which is sent as text. To fill it in, write {{{name}}}.")
    return [f"{target.name}: {warning}" for warning in warnings]
