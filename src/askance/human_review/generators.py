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
    """A generator on offer: its record, and its open model or its folder."""

    record: GeneratorRecord
    model: Model | None = None
    """None for a folder, and for one that could not be opened."""
    fault: str = ""
    """Why it cannot be used, for the owner's eyes."""

    @property
    def column(self) -> Column:
        return Column(self.record.id, self.record.name, self.record.private)

    @property
    def folder(self) -> ImageFolder | None:
        return None if self.record.shelf is None else ImageFolder(self.record.shelf)

    @property
    def price(self) -> float | None:
        """Give the price of one image, where that is fixed and may be known."""
        price = self.model.info.price if self.model and not self.record.private else None
        return price.per_call if price and not price.per_million_out else None


class GeneratorCatalogue:
    """Keeps the generators that auditors can choose from."""

    def __init__(self, database: AppDatabase, home: Path, settings: Settings) -> None:
        self._database, self._home, self._settings = database, home, settings
        self.added = {record.id: self._reopen(record) for record in database.all(GeneratorRecord) if record.kept}
        specs = [spec for spec, listing in settings.catalogue.listings.items() if listing.draws]
        self._listed = {spec: self._reopen(GeneratorRecord(id=spec, spec=spec, name=_name_of(spec))) for spec in specs}

    def all(self) -> list[AvailableGenerator]:
        """List the generators. The owner's own come first, and those that cannot be used come last."""
        added = {generator.record.spec for generator in self.added.values() if not generator.record.private}
        listed = [generator for spec, generator in self._listed.items() if spec not in added]
        return sorted([*self.added.values(), *listed], key=lambda generator: bool(generator.fault))

    def get(self, key: str) -> AvailableGenerator | None:
        """Give the generator with this id, if it can be used now."""
        generator = self.added.get(key) or self._listed.get(key)
        return generator if generator and not generator.fault else None

    def model(self, key: str) -> Model | None:
        """Give the model of the generator with this id, if it can draw now. A folder has none."""
        return generator.model if (generator := self.get(key)) else None

    def chosen(self, keys: Sequence[str], least: int) -> list[AvailableGenerator]:
        """Give the generators that a form chose. Raise if they are too few or too many, or one cannot be used."""
        generators = [self.get(key) for key in dict.fromkeys(keys)]
        if not least <= len(generators) <= MAX_COLUMNS:
            raise UserError("Choose from {least} to {most} models.", least=least, most=MAX_COLUMNS)
        if None in generators:
            raise UserError("One of the models is not available now. Tell the owner.")
        return list(filter(None, generators))

    def add_typed(self, spec: str, name: str, private: bool) -> list[str]:
        """Add a generator that was typed into a page, which may never name code to run. Gives warnings."""
        spec = limit_length(spec, MAX_SPEC_LENGTH)
        if not spec.startswith(FOLDER) and spec.partition(":")[0] not in PROVIDERS:
            raise UserError("Start with replicate:, openai:, gemini:, diffusers: or folder:.")
        return self.add(spec, name, private=private, kept=True)

    def add(self, spec: object, name: str = "", *, private: bool = False, kept: bool = False) -> list[str]:
        """Add a generator or a folder. Gives warnings. The same generator has the same record at every start."""
        if isinstance(spec, str) and spec.startswith(FOLDER):
            with Run(home=self._home) as run:
                folder, warnings = open_image_folder(spec, run, [self._home])
            self._store(GeneratorRecord(spec=spec, name=name, shelf=folder.images, kept=kept), private)
            return warnings
        model = self._open(spec)
        self._store(GeneratorRecord(spec=model.name, name=name, kept=kept), private, model)
        return []

    def add_upload(self, folder: ImageFolder, name: str, private: bool) -> None:
        """Add a folder that came through the browser."""
        self._store(GeneratorRecord(spec="", name=name, shelf=folder.images, kept=True), private)

    def remove(self, key: str) -> None:
        """Stop offering a generator that was added. Its reviews are kept."""
        if key not in self.added:
            raise NotFoundError
        self._database.put(replace(self.added[key].record, kept=False))
        self.added = {other: generator for other, generator in self.added.items() if other != key}

    def _store(self, new: GeneratorRecord, private: bool, model: Model | None = None) -> None:
        """Store and offer a generator, under a name that no other has. One that is known keeps its id and number."""
        name = limit_length(new.name, MAX_NAME_LENGTH)
        with self._database.transaction():
            known = [record for record in self._database.all(GeneratorRecord) if bool(record.private) == private]
            first = replace(new, name=_name_of(new.spec), private=len(known) + 1 if private else 0)
            record = next((old for old in known if new.spec and old.spec == new.spec), first)
            others = [other.record for other in self.all() if other.record.id not in (record.id, new.spec)]
            taken = {other.name for other in others if bool(other.private) == private}
            names = (f"{name or record.name}{f' ({number})' if number > 1 else ''}" for number in count(1))
            free_name = next(candidate for candidate in names if candidate not in taken)
            record = replace(record, name=free_name, shelf=new.shelf, kept=new.kept or record.kept)
            self._database.put(record)
            self.added = self.added | {record.id: AvailableGenerator(record, model)}

    def _open(self, spec: object) -> Model:
        model = open_model(spec, "generator", self._settings)
        model.check_key()
        return model

    def _reopen(self, record: GeneratorRecord) -> AvailableGenerator:
        try:
            return AvailableGenerator(record, self._open(record.spec) if record.shelf is None else None)
        except InputError as error:
            return AvailableGenerator(record, fault=str(error))


def _name_of(spec: str) -> str:
    """Give a generator's name without an address or a path, which are not for auditors."""
    scheme, _, target = spec.partition("@")[0].partition(":")
    if spec.startswith(FOLDER) or (scheme == "diffusers" and Path(target).expanduser().is_dir()):
        return Path(target).expanduser().resolve().name
    return target if scheme in PROVIDERS else spec
