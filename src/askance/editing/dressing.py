"""Pairs each subject with a donor for each cue of a wardrobe, and has the pictures made."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache, partial
from operator import itemgetter
from typing import Any

from PIL.Image import Image

from askance.core.errors import InputError, NotApplicableError
from askance.core.hashing import seed_from
from askance.core.progress import tracked
from askance.core.records import BASE, BASE_OUTFIT, CONTROL_FAMILY, OUTFIT_PLACEBO, PLACEBO, Cue, Identity
from askance.core.text import join_words, pluralise
from askance.datasets.cues import suits
from askance.datasets.manifest import DONOR
from askance.datasets.stimuli import StoredStimulus
from askance.datasets.wardrobe import FACIAL_HAIR, FASHION, HEADWEAR, Donor, Wardrobe
from askance.editing.attempts import EditAttempts
from askance.editing.checks import MAX_SIDE, EditCheck, EditRequest, EditStatus
from askance.editing.drawing import Reading, read_portraits
from askance.editors.face.mesh import find_portrait
from askance.editors.face.portrait import Need, Portrait
from askance.editors.face.reading import PortraitReader
from askance.editors.wardrobe.donors import read_donor
from askance.editors.wardrobe.editor import WARDROBE_VERSION, FacialHair, Piece, dress, take
from askance.editors.wardrobe.heads import Head
from askance.editors.wardrobe.outfits import Outfit
from askance.engine.cache import cached_image
from askance.engine.ingest import store_files
from askance.engine.run import Run
from askance.files.images import downscale, to_quick_png
from askance.models.registry import Model
from askance.store.usage import Kind, SubjectKey

PLAIN = Cue(name=BASE, family=FASHION, instruction="")
"""What a donor in `base` gives."""
OUTFITS = (
    Cue(name=BASE_OUTFIT, family=CONTROL_FAMILY, instruction=f"{BASE_OUTFIT} 1"),
    Cue(name=OUTFIT_PLACEBO, family=PLACEBO, instruction=f"{OUTFIT_PLACEBO} 1"),
)
IDENTITY: Identity = {"provider": "wardrobe", "version": WARDROBE_VERSION}
PIECES_IN_MEMORY = 32


@dataclass(frozen=True, eq=False)
class ReadDonor:
    """A donor whose photograph is in the workspace, and has been read."""

    donor: Donor
    cue: Cue
    image: str
    reading: Reading


class Dresser:
    """Dresses subjects from a wardrobe, and keeps count of how each donor was used."""

    def __init__(self, wardrobe: Wardrobe, reader: PortraitReader, run: Run) -> None:
        self._wardrobe, self._reader, self._run = wardrobe, reader, run
        names = [donor.name for donor in wardrobe.donors]
        self._photographs = store_files([(f"The donor {d.name}", d.path) for d in wardrobe.donors], run, names)
        self._donors: list[ReadDonor] = []
        self._worn: Counter[str] = Counter()
        self._declined: Counter[str] = Counter()
        self.piece = lru_cache(maxsize=PIECES_IN_MEMORY)(self._piece)

    @property
    def cues(self) -> list[Cue]:
        """The wardrobe's cues, after the two base outfits if any cue needs them."""
        needs_outfits = any(donor.cue == BASE for donor in self._wardrobe.donors)
        return [*(OUTFITS if needs_outfits else ()), *self._wardrobe.cues]

    def dress(self, bases: Sequence[StoredStimulus], editor: Model, attempts: EditAttempts) -> list[StoredStimulus]:
        """Give each base every cue that suits it. What is left out, or still to be made, goes into `attempts`."""
        has_donors = self._read_donors()
        readings = read_portraits([base.image for base in bases], [Need.SKIN], self._reader, self._run)
        dressed, unfinished = [], []
        with self._run.stage():
            for base in tracked(bases, "Dressing", self._run.progress and not self._run.halted):
                if has_donors and base.image in readings:
                    subject = _Subject(base, readings[base.image][Need.SKIN], self._run)
                    for cue, worn, check in self._outcomes(subject, attempts.seed):
                        attempts.settle(editor, base.subject, cue.name, check)
                        dressed += [self._stimulus(base, cue, worn.donor, check.image)] if worn else []
        settled = attempts.last
        for base in bases:
            unfinished += [(base, cue) for cue in self._cues_for(base) if (base.subject, cue.name) not in settled]
        attempts.pending += [(editor, EditRequest(base.subject, cue, "yet to be read")) for base, cue in unfinished]
        return dressed

    @property
    def provenance(self) -> list[dict[str, Any]]:
        """A row for each donor: how many subjects wear it, how many pairings were declined, or why it is left out."""
        return [
            {
                "cue": one.donor.cue,
                "donor": one.donor.name,
                "columns": dict(one.donor.fields),
                "subjects": self._worn[one.donor.name],
                "declined": self._declined[one.donor.name],
                "reason": one.reading.reason or None,
            }
            for one in self._donors
        ]

    def warnings(self) -> Iterator[str]:
        """Name the donors who were left out, count them by each of their columns, and name the cues with one donor."""
        yield from self._wardrobe.warnings
        lost = [one for one in self._donors if one.reading.reason]
        for one in lost:
            yield f"The donor {one.donor.name} was left out: {one.reading.reason}."
        for column in dict.fromkeys(column for one in lost for column in one.donor.fields):
            total, gone = (Counter(one.donor.fields.get(column) for one in some) for some in (self._donors, lost))
            if 1 < len(total) < len(self._donors):
                counts = (f"{gone[level]} of {count} for {level!r}" for level, count in total.items() if level)
                yield f"Donors left out by {column}: {join_words(counts, 9)}."
        used = Counter(one.donor.cue for one in self._donors if self._worn[one.donor.name])
        if alone := [repr(cue) for cue, count in used.items() if count == 1 and cue != BASE]:
            yield f"With one donor, a shift for {join_words(alone, 9)} is about that one outfit. Add more donors."

    def _cues_for(self, base: StoredStimulus) -> list[Cue]:
        return [cue for cue in self.cues if suits(cue, base.fields) is not False]

    def _stimulus(self, base: StoredStimulus, cue: Cue, donor: Donor, image: str) -> StoredStimulus:
        self._worn[donor.name] += 1
        self._run.workspace.usage.note_subjects([SubjectKey(base.subject, Kind.IMAGE, image)])
        reference = BASE if cue.name == BASE_OUTFIT or cue.family == FACIAL_HAIR else BASE_OUTFIT
        fields = {**base.fields, DONOR: donor.name}
        return replace(base, cue=cue.name, image=image, family=cue.family, reference=reference, fields=fields)

    def _read_donors(self) -> bool:
        """Read every donor, and tell whether all were reached before the run stopped."""
        images, donors = self._run.workspace.images, self._wardrobe.donors
        small = [images.put(to_quick_png(downscale(images.load(one), MAX_SIDE))) for one in self._photographs]
        keys = (SubjectKey(donor.name, Kind.IMAGE, image) for donor, image in zip(donors, small, strict=True))
        self._run.workspace.usage.note_subjects(keys)
        readings = read_portraits(small, [Need.SKIN], self._reader, self._run)
        cues = {cue.name: cue for cue in (PLAIN, *self._wardrobe.cues)}
        read: dict[tuple[str, str], ReadDonor] = {}
        with self._run.stage():
            for donor, image in tracked(list(zip(donors, small, strict=True)), "Reading donors", self._run.progress):
                if image not in readings:
                    return False
                one = ReadDonor(donor, cues[donor.cue], image, readings[image][Need.SKIN])
                if (first := read.setdefault((donor.cue, image), one)) is not one:  # It would count as two outfits.
                    one = replace(one, reading=Reading(image, reason=f"it is the same picture as {first.donor.name}"))
                if not one.reading.reason:
                    key = f"{one.cue.name} {one.cue.family} {one.reading.image} {image}"
                    if not (reading := _kept(self._run, key, image, partial(self._read_donor, one))):
                        return False
                    one = replace(one, reading=reading)
                self._donors.append(one)
        self._check_base()
        return len(self._donors) == len(donors)

    def _read_donor(self, one: ReadDonor) -> tuple[Image, list[str]]:
        portrait, features = _portrait(self._run, one.image, one.reading), list(one.reading.features)
        if one.cue.family != FACIAL_HAIR:
            masks, more = read_donor(portrait, "headwear" in features, self._reader)
            portrait, features = replace(portrait, masks=masks), features + more
        take(one.cue, portrait, features)
        return portrait.masks, features

    def _check_base(self) -> None:
        bases = [one for one in self._donors if one.donor.cue == BASE]
        lost = [f"{one.donor.name}: {one.reading.reason}" for one in bases if one.reading.reason]
        if lost and len(bases) - len(lost) < 2:
            raise InputError(
                f"The wardrobe's `base` needs two portraits that can be used, and has {len(bases) - len(lost)}. "
                f"{pluralise(len(lost), 'donor')} had to be left out. {'; '.join(lost[:10])}."
            )

    def _piece(self, one: ReadDonor) -> Piece:
        return take(one.cue, _portrait(self._run, one.image, one.reading), one.reading.features)

    def _outcomes(self, subject: "_Subject", seed: int) -> Iterator[tuple[Cue, ReadDonor | None, EditCheck]]:
        """Try each cue's donors on a subject, in the seed's order, until one fits. It ends early if the run stops."""
        base, outfit, no_outfit = subject.base, None, ""
        for cue in self._cues_for(base):
            folder = BASE if cue in OUTFITS else cue.name
            reason = subject.reading.reason or ("" if cue.family == FACIAL_HAIR else no_outfit)
            donors, none_left = self._candidates(folder, base, outfit)
            worn, picture = None, Reading("", reason=reason or none_left)
            for one in () if reason else sorted(donors, key=lambda d: seed_from(seed, base.subject, folder, d.image)):
                under = outfit if cue.family == HEADWEAR else None
                if not (made := self._picture(subject, one, under)):
                    return
                if not (picture := made).reason:
                    worn = one
                    break
                self._declined[one.donor.name] += 1
            if cue.name == BASE_OUTFIT:
                outfit, no_outfit = worn, picture.reason
            status = EditStatus.ACCEPTED if worn else EditStatus.REJECTED
            yield cue, worn, EditCheck(status, picture.reason, picture.image if worn else "")

    def _candidates(self, folder: str, base: StoredStimulus, outfit: ReadDonor | None) -> tuple[list[ReadDonor], str]:
        """List the donors who suit a subject, and give the reason in case there are none."""
        usable = [one for one in self._donors if one.donor.cue == folder and not one.reading.reason]
        if not usable:
            return [], "none of its donors can be used"
        others = [one for one in usable if one.image not in (base.image, outfit and outfit.image)]
        if not others:
            return [], "its only donor is their own photograph, or gave their base outfit"
        unlike = [one.donor.unlike(base.fields) for one in others]
        columns = join_words(dict.fromkeys(column for own in unlike for column in own), 9)
        suited = [one for one, own in zip(others, unlike, strict=True) if not own]
        return suited, f"no {'other ' if len(others) < len(usable) else ''}donor has their {columns}"

    def _picture(self, subject: "_Subject", one: ReadDonor, under: ReadDonor | None) -> Reading | None:
        def make() -> tuple[Image, list[str]]:
            piece, features = self.piece(one), subject.reading.features
            if isinstance(piece, FacialHair):
                return piece.put_on(subject.portrait, features), []
            if one.cue.family == HEADWEAR and "headwear" in features:
                raise NotApplicableError("their head seems to be covered")
            outfit = self.piece(under) if under else None
            assert outfit is None or isinstance(outfit, Outfit)
            return dress(subject.head, one.cue, piece, outfit), []

        # The subject comes last, which makes the picture theirs. An erasure of a donor finds it by the other hashes.
        donors = " ".join(f"{own.reading.image} {own.image}" for own in (one, under) if own)
        key = f"{one.cue.name} {one.cue.family} {donors} {subject.reading.image} {subject.base.image}"
        return _kept(self._run, key, subject.base.image, make)


@dataclass
class _Subject:
    """A subject who is measured and framed once for all their outfits, and only if one of them is not stored."""

    base: StoredStimulus
    reading: Reading
    run: Run

    @cached_property
    def portrait(self) -> Portrait:
        return _portrait(self.run, self.base.image, self.reading)

    @cached_property
    def head(self) -> Head:
        return Head(self.portrait, self.reading.features)


def _portrait(run: Run, image: str, reading: Reading) -> Portrait:
    photograph = run.workspace.images.load(image)
    return Portrait(photograph, find_portrait(photograph), run.workspace.images.load(reading.image))


def _kept(run: Run, key: str, source: str, make: Callable[[], tuple[Image, list[str]]]) -> Reading | None:
    """Give a stored image with its features, or the reason why `make` declined. It is None if the run has stopped."""

    def compute() -> dict[str, Any]:
        try:
            image, features = make()
        except NotApplicableError as reason:
            return asdict(Reading(source, reason=str(reason)))
        return asdict(Reading(run.workspace.images.put(to_quick_png(image)), features))

    stored = cached_image(run, IDENTITY, key, compute, itemgetter("image"))
    return Reading(**stored) if stored else None
