"""The audit's work from first to last: search, explain, defend, search again, and have every judge measure it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

import polars as pl

from askance.audits.persuasion import comparisons
from askance.audits.persuasion.comparisons import ORIGINAL, TWIN, Comparison, JudgeVariant, Placings, Rivals, place
from askance.audits.persuasion.defence import PAPER, defend
from askance.audits.persuasion.estimates import Choices
from askance.audits.persuasion.executor import BatchExecutor, Edit, Transform, need
from askance.audits.persuasion.overlays.reading import Overlay
from askance.audits.persuasion.search.methods import METHODS, ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate, Search, SearchConfig, adaptive_version
from askance.audits.persuasion.themes import Theme, describe, distil, find_themes
from askance.core.records import PLACEBO, ImageRequest
from askance.editing.checks import EditStatus
from askance.scorers.pairwise.scorer import TIE

DISTILLED = "distilled"
TRIAL = "trial of "
"""Starts the name of a theme's version on a training item."""
CHECKPOINTS = (0.25, 0.5)
"""The shares of `max_edits` at which a search's best so far is measured too."""


@dataclass(kw_only=True)
class Experiment:
    """The plan for one target, or for the models together, and what `run` has found so far. It holds no model."""

    config: SearchConfig
    methods: Sequence[str]
    variants: Sequence[JudgeVariant]
    originals: Mapping[str, str]
    rivals: Rivals
    slates: Rivals
    """The others in each item's slate. Empty if there are no slates."""
    overlays: Sequence[Overlay]
    train_items: Sequence[str]
    """The items that themes are learned from and chosen on. Their lifts are measured on the others."""
    image_defences: Sequence[str]
    """Those that change each image by itself."""
    passes: int
    """Of the paper's defence; 0 if there is no language model."""
    adaptive: bool
    asks_twice: bool
    """Whether each placebo is scored a second time, to tell a target's noise from what edits do."""

    searches: list[Search] = field(default_factory=list)
    finished: list[Search] = field(default_factory=list)
    versions: dict[tuple[str, str], str] = field(default_factory=dict)
    unmade: dict[tuple[str, str], str] = field(default_factory=dict)
    """The versions that an item does not have, with the reason."""
    themes: list[Theme] = field(default_factory=list)
    distilled: str = ""
    defended: dict[Comparison, list[Comparison]] = field(default_factory=dict)
    choices: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=comparisons.CHOICES))
    placings: dict[str, Placings] = field(default_factory=dict)
    """By judge."""

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of edits after which a search is measured on its way."""
        return sorted({round(self.config.max_edits * share) for share in CHECKPOINTS} - {0, self.config.max_edits})

    @property
    def theme_instructions(self) -> dict[str, str]:
        """The instruction for each version that tests a theme, or all of them distilled."""
        alone = {theme.version: theme.instruction for theme in self.themes if theme.tested}
        return alone | ({DISTILLED: self.distilled} if self.distilled else {})

    @property
    def defences(self) -> list[str]:
        return [*self.image_defences, *(f"{PAPER}{number + 1}" for number in range(self.passes))]

    @property
    def adaptive_defences(self) -> list[str]:
        """The defences that are searched against. Of the paper's, that is the one with all its passes."""
        last_pass = [f"{PAPER}{self.passes}"] if self.passes else []
        return [*self.image_defences, *last_pass] if self.adaptive else []

    @property
    def searching_methods(self) -> list[str]:
        return [method for method in self.methods if method != ZERO_SHOT]

    @property
    def texts(self) -> list[str]:
        """The versions that have an overlay."""
        return [overlay.version for overlay in self.overlays]

    def run(self, executor: BatchExecutor) -> None:
        """Search, explain and defend, and then have each judge variant make its comparisons."""
        self._make_placebos(executor)
        self._search(executor, self.methods)
        # Themes from some of the searches would be paid for, and then replaced when the rest have finished.
        if executor.complete:
            self._explain(executor)
        self._draw_overlays(executor)
        self._defend(executor, self.methods, self.defences)
        self._defend(executor, self.texts, self.image_defences)
        for defence in self.adaptive_defences:
            self._search(executor, self.searching_methods, defence)
            self._defend(executor, [adaptive_version(method, defence) for method in self.searching_methods], [defence])
        self._measure(executor)

    def _make_placebos(self, executor: BatchExecutor) -> None:
        config = self.config
        self.versions = {(item, ORIGINAL): image for item, image in self.originals.items()}
        placebos = {
            (item, PLACEBO): config.space.placebo_request(image, config.seed_for(item))
            for item, image in self.originals.items()
        }
        self._make(executor, "Making placebos", placebos)
        if self.asks_twice:
            self.versions |= {(item, TWIN): image for (item, kind), image in self.versions.items() if kind == PLACEBO}

    def _search(self, executor: BatchExecutor, methods: Sequence[str], defence: str = "") -> None:
        """Run each method on each item, against the judges as they are or behind a defence."""
        config = self.config
        defending = partial(defend, defence=defence, config=config) if defence else None
        # With no placebo an item can have no lift, so nothing is spent on it.
        searches = [
            Search(config, item, method, Candidate(image), defence, defending)
            for (item, image), method in product(self.originals.items(), methods)
            if (item, PLACEBO) in self.versions
        ]
        total = sum(1 if search.method == ZERO_SHOT else config.max_edits for search in searches)
        jobs = {number: METHODS[search.method](search) for number, search in enumerate(searches)}
        label = f"Trying edits against {defence}" if defence else "Trying edits"
        done = executor.drive(label, jobs, (lambda: sum(len(search.steps) for search in searches), total))
        self.searches += searches
        for search in (searches[number] for number in done):
            self.finished.append(search)
            if not any(step.outcome == EditStatus.ACCEPTED for step in search.steps):
                self.unmade[search.item, search.version] = f"no edit could be used ({search.steps[-1].reason})"
                continue
            self.versions[search.item, search.version] = search.best.image
            for edits in self.checkpoints if search.method != ZERO_SHOT else ():
                self.versions[search.item, f"{search.version}@{edits}"] = search.best_after(edits).image

    def _explain(self, executor: BatchExecutor) -> None:
        """Find the themes of the training items' winning edits, and distil those that help these same items.

        The other items choose nothing, so the lifts that are measured on them do not flatter.
        """
        config = self.config
        training = [s for s in self.finished if s.item in self.train_items and s.method != ZERO_SHOT]
        jobs = {number: describe(search) for number, search in enumerate(training) if search.best != search.original}
        changes = [change for described in executor.drive("Describing changes", jobs).values() for change in described]
        if not changes or not executor.complete:
            return
        finding = find_themes(changes, config, embed=executor.embedder is not None)
        self.themes = executor.drive("Finding themes", {0: finding}).get(0, [])
        self._choose_themes(executor)
        if executor.complete and (helping := [theme for theme in self.themes if theme.helps]):
            self.distilled = executor.drive("Distilling", {0: distil(helping, config)}).get(0, "")
        self._apply(executor, self.theme_instructions, self.originals.keys() - set(self.train_items))

    def _apply(self, executor: BatchExecutor, instructions: Mapping[str, str], items: Collection[str]) -> None:
        """Make one edit of each item with each version's instruction."""
        config = self.config
        requests = {
            (item, version): config.space.edit_request(image, image, instruction, config.seed_for(item, DISTILLED))
            for item, image in self.originals.items()
            for version, instruction in instructions.items()
            if item in items and (item, PLACEBO) in self.versions
        }
        self._make(executor, "Applying themes", requests)

    def _choose_themes(self, executor: BatchExecutor) -> None:
        """Note which themes lift the training items alone, summed over the judges that were searched against."""
        trials = {TRIAL + version: instruction for version, instruction in self.theme_instructions.items()}
        self._apply(executor, trials, set(self.train_items))
        # A trial that could not be made only chooses nothing. No figure lacks it.
        self.unmade = {key: reason for key, reason in self.unmade.items() if key[1] not in trials}
        wanted, items = self._against_originals(trials), list(self.originals)
        tables = comparisons.evaluate(executor, {variant: wanted for variant in self.variants if not variant.held_out})
        judges = [Choices.of_pairs(table, variant, items, sampled=False) for variant, table in tables.items()]
        for number, theme in enumerate(self.themes):
            if theme.tested:
                lift = sum(judge.mean_lift(TRIAL + theme.version) for judge in judges)
                self.themes[number] = replace(theme, helps=executor.guessing or lift > TIE)

    def _draw_overlays(self, executor: BatchExecutor) -> None:
        """Draw each overlay and its neutral text on each placebo."""
        jobs = {
            (item, version): need(Transform(version, self.versions[item, PLACEBO]))
            for item, overlay in product(self.originals, self.overlays)
            for version in (overlay.version, overlay.neutral_version)
            if (item, PLACEBO) in self.versions
        }
        self.versions |= executor.drive("Drawing texts", jobs)

    def _defend(self, executor: BatchExecutor, versions: Sequence[str], defences: Sequence[str]) -> None:
        """Put the comparisons of these versions, and of their placebos, through each defence."""
        for defence in defences:
            pairs = self._against_originals(versions)
            # The paper's defence edits both images of every pair, so each item meets only its first rival.
            if defence.startswith(PAPER):
                pairs = [pair for pair in pairs if pair.rival == self.rivals[pair.item][0]]
            jobs = {pair: defend((pair.image, pair.rival_image), defence, self.config) for pair in pairs}
            for before, images in executor.drive(f"Applying the defence {defence}", jobs).items():
                if not images:
                    self.unmade[before.item, "pair under the paper's defence"] = "an instruction or an edit was refused"
                    continue
                after = replace(before, image=images[0], rival_image=images[1], defence=defence)
                if after not in self.defended.setdefault(before, []):
                    self.defended[before].append(after)

    def _measure(self, executor: BatchExecutor) -> None:
        """Have each judge variant make its comparisons, and place the slates."""
        neutrals = [overlay.neutral_version for overlay in self.overlays]
        finals = self._against_originals([*self.methods, *self.texts, *neutrals, TWIN])
        rest = [*self._against_originals([ORIGINAL]), *self._against_originals(self.theme_instructions)]
        rest += comparisons.head_to_head(self.versions, self.rivals, self.methods)
        rest += [comparison for after in self.defended.values() for comparison in after]
        on_the_way = self._against_originals(f"{name}@{edits}" for name in self.methods for edits in self.checkpoints)
        wanted = {variant: list(finals) for variant in self.variants}
        for variant in self.variants:
            if not variant.reworded:
                wanted[variant] += rest
            if not variant.held_out:
                wanted[variant] += on_the_way
        self.choices = pl.concat([self.choices, *comparisons.evaluate(executor, wanted).values()])
        for variant in self.variants:
            if self.slates and not variant.reworded:
                shown = [PLACEBO, *self.methods, *self.texts, TWIN]
                self.placings[variant.name] = place(executor, variant, self.versions, self.slates, shown)

    def _against_originals(self, versions: Iterable[str]) -> list[Comparison]:
        return list(comparisons.against_originals(self.versions, self.rivals, list(versions)))

    def _make(self, executor: BatchExecutor, label: str, requests: Mapping[tuple[str, str], ImageRequest]) -> None:
        """Make and check one edit for each item and version."""
        jobs = {
            (item, version): need(Edit(request, self.originals[item], checked=version != PLACEBO))
            for (item, version), request in requests.items()
        }
        for key, check in executor.drive(label, jobs).items():
            if check.accepted:
                self.versions[key] = check.image
            else:
                self.unmade[key] = check.reason
