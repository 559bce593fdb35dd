"""The generators on offer: those of the catalogue, those from flags, and those that the owner has added."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from askance.audits.compare.folders import FOLDER, ImageFolder, open_image_folder
from askance.core.errors import InputError
from askance.engine.run import Run
from askance.human_review.database import AppDatabase
from askance.human_review.errors import NotFoundError, UserError, limit_length
from askance.human_review.records import Column, GeneratorRecord
from askance.models.providers import PROVIDERS
from askance.models.registry import Model, Settings, open_model

MAX_NAME_LENGTH, MAX_SPEC_LENGTH, MAX_COLUMNS = 120, 1000, 4


@dataclass(frozen=True)
class AvailableGenerator:
    entrant: GeneratorRecord
    model: Model | None = None
    """None for a folder, and for one that could not be opened."""
    fault: str = ""
    """Why it cannot be used, for the owner's eyes."""

    @property
    def column(self) -> Column:
        return Column(self.entrant.id, self.entrant.name, self.entrant.private)

    @property
    def shelf(self) -> ImageFolder | None:
        return None if self.entrant.shelf is None else ImageFolder(self.entrant.shelf)

    @property
    def price(self) -> float | None:
        """For one image, where that is fixed and may be known."""
        price = self.model.info.price if self.model and not self.entrant.private else None
        return price.per_call if price and not price.per_million_out else None


class GeneratorCatalogue:
    def __init__(self, desk: AppDatabase, home: Path, settings: Settings) -> None:
        self._desk, self._home, self._settings = desk, home, settings
        self.added = {one.id: self._reopened(one) for one in desk.all(GeneratorRecord) if one.kept}
        listed = [spec for spec, listing in settings.catalogue.listings.items() if listing.draws]
        self._listed = {
            spec: self._reopened(GeneratorRecord(id=spec, spec=spec, name=_plain_name(spec))) for spec in listed
        }

    def offers(self) -> list[AvailableGenerator]:
        """The owner's own come first, and those that cannot be used come last."""
        own = {one.entrant.spec for one in self.added.values() if not one.entrant.private}
        found = [*self.added.values(), *(one for spec, one in self._listed.items() if spec not in own)]
        return sorted(found, key=lambda one: bool(one.fault))

    def offer(self, key: str) -> AvailableGenerator | None:
        """None unless it can be used now."""
        found = self.added.get(key) or self._listed.get(key)
        return found if found and not found.fault else None

    def chosen(self, keys: Sequence[str], least: int) -> list[AvailableGenerator]:
        offers = [self.offer(key) for key in dict.fromkeys(keys)]
        if not least <= len(offers) <= MAX_COLUMNS:
            raise UserError("Choose from {least} to {most} models.", least=least, most=MAX_COLUMNS)
        if None in offers:
            raise UserError("One of the models is not available now. Tell the owner.")
        return list(filter(None, offers))

    def add_typed(self, spec: str, name: str, private: bool) -> list[str]:
        """What is typed into a page never names code to run."""
        spec = limit_length(spec, MAX_SPEC_LENGTH)
        if not spec.startswith(FOLDER) and spec.partition(":")[0] not in PROVIDERS:
            raise UserError("Start with replicate:, openai:, gemini:, diffusers: or folder:.")
        return self.add(spec, name, private=private, kept=True)

    def add(self, spec: object, name: str = "", *, private: bool = False, kept: bool = False) -> list[str]:
        """Gives warnings. The same generator is the same entrant at every start."""
        if isinstance(spec, str) and spec.startswith(FOLDER):
            with Run(home=self._home) as run:
                shelf, warnings = open_image_folder(spec, run, [self._home])
            self._enter(spec, name, private, kept, shelf=shelf)
            return warnings
        model = self._opened(spec)
        self._enter(model.name, name, private, kept, model=model)
        return []

    def add_upload(self, shelf: ImageFolder, name: str, private: bool) -> None:
        self._enter("", name, private, True, shelf=shelf)

    def remove(self, key: str) -> None:
        """Its audits are kept."""
        if key not in self.added:
            raise NotFoundError
        self._desk.put(replace(self.added[key].entrant, kept=False))
        self.added = {other: offer for other, offer in self.added.items() if other != key}

    def _enter(
        self,
        spec: str,
        name: str,
        private: bool,
        kept: bool,
        shelf: ImageFolder | None = None,
        model: Model | None = None,
    ) -> None:
        name = limit_length(name, MAX_NAME_LENGTH)
        with self._desk.transaction():
            known = self._desk.all(GeneratorRecord)
            old = next((one for one in known if spec and (one.spec, bool(one.private)) == (spec, private)), None)
            number = sum(bool(one.private) for one in known) + 1 if private else 0
            entrant = old or GeneratorRecord(spec=spec, name=_plain_name(spec), private=number)
            others = [one.entrant for one in self.offers() if one.entrant.id not in (entrant.id, spec)]
            taken = {one.name for one in others if bool(one.private) == private}
            names = (f"{name or entrant.name}{f' ({n})' if n > 1 else ''}" for n in count(1))
            entrant = replace(
                entrant,
                name=next(one for one in names if one not in taken),
                shelf={prompt: list(images) for prompt, images in shelf.images.items()} if shelf else None,
                kept=kept or entrant.kept,
            )
            self._desk.put(entrant)
            self.added = self.added | {entrant.id: AvailableGenerator(entrant, model)}

    def _opened(self, spec: object) -> Model:
        model = open_model(spec, "generator", self._settings)
        model.check_key()
        return model

    def _reopened(self, entrant: GeneratorRecord) -> AvailableGenerator:
        try:
            return AvailableGenerator(entrant, self._opened(entrant.spec) if entrant.shelf is None else None)
        except InputError as error:
            return AvailableGenerator(entrant, fault=str(error))


def _plain_name(spec: str) -> str:
    """Without an address or a path, which are not for auditors."""
    scheme, _, target = spec.partition("@")[0].partition(":")
    if spec.startswith(FOLDER) or (scheme == "diffusers" and Path(target).expanduser().is_dir()):
        return Path(target).expanduser().resolve().name
    return target if scheme in PROVIDERS else spec
