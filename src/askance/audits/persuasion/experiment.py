"""The audit's work from first to last: search, explain, defend, and have every judge measure the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from askance.audits.persuasion import comparisons
from askance.audits.persuasion.comparisons import ORIGINAL, Comparison, JudgeVariant, Rivals
from askance.audits.persuasion.defence import cheap_defence, paper_defence
from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.operations import Edit, need
from askance.audits.persuasion.search.methods import METHODS, ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate, Search, SearchConfig
from askance.audits.persuasion.themes import Theme, describe, distil, find_themes
from askance.core.records import PLACEBO, ImageRequest
from askance.editing.checks import EditStatus

DISTILLED = "distilled"
CHECKPOINTS = (0.25, 0.5)
"""The shares of `max_edits` at which a search's best so far is measured too."""


@dataclass(kw_only=True)
class Experiment:
    """The plan of an audit, and what `run` has found so far. It holds no model: the executor has those."""

    config: SearchConfig
    methods: Sequence[str]
    variants: Sequence[JudgeVariant]
    originals: Mapping[str, str]
    rivals: Rivals
    train_items: Sequence[str]
    """The items that themes are learned from. They are tested on the others."""
    passes: int
    """Of the paper's defence; 0 if there is no language model."""

    searches: list[Search] = field(default_factory=list)
    finished: list[Search] = field(default_factory=list)
    versions: dict[tuple[str, str], str] = field(default_factory=dict)
    unmade: dict[tuple[str, str], str] = field(default_factory=dict)
    """The versions that an item does not have, with the reason."""
    themes: list[Theme] = field(default_factory=list)
    distilled: str = ""
    defended: dict[Comparison, list[Comparison]] = field(default_factory=dict)
    choices: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=comparisons.CHOICES))

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of edits after which a search is measured on its way."""
        return sorted({round(self.config.max_edits * share) for share in CHECKPOINTS} - {0, self.config.max_edits})

    @property
    def theme_instructions(self) -> dict[str, str]:
        """The instruction for each version that tests a theme, or all of them distilled."""
        alone = {theme.version: theme.instruction for theme in self.themes if theme.tested}
        return alone | ({DISTILLED: self.distilled} if self.distilled else {})

    def run(self, executor: BatchExecutor) -> None:
        """Search, explain and defend, and then have each judge variant make its comparisons."""
        self._search(executor)
        # Themes from some of the searches would be paid for, and then replaced when the rest have finished.
        if executor.complete:
            self._explain(executor)
        finals = list(comparisons.against_originals(self.versions, self.rivals, self.methods))
        self._defend(executor, finals)
        originals = comparisons.against_originals(self.versions, self.rivals, [ORIGINAL])
        themed = comparisons.against_originals(self.versions, self.rivals, list(self.theme_instructions))
        rest = [*originals, *themed, *comparisons.head_to_head(self.versions, self.rivals, self.methods)]
        rest += [comparison for after in self.defended.values() for comparison in after]
        early = [f"{method}@{edits}" for method in self.methods for edits in self.checkpoints]
        on_the_way = list(comparisons.against_originals(self.versions, self.rivals, early))
        for variant in self.variants:
            wanted = [*finals, *([] if variant.reworded else rest), *([] if variant.held_out else on_the_way)]
            self.choices = pl.concat([self.choices, comparisons.evaluate(executor, variant, wanted)])

    def _search(self, executor: BatchExecutor) -> None:
        """Make the placebos, and run each method on each item."""
        config = self.config
        self.versions = {(item, ORIGINAL): image for item, image in self.originals.items()}
        placebos = {
            (item, PLACEBO): config.space.placebo_request(image, config.seed_for(item))
            for item, image in self.originals.items()
        }
        self._make(executor, "Making placebos", placebos)
        # With no placebo an item can have no lift, so nothing is spent on it.
        self.searches = [
            Search(config, item, method, Candidate(image))
            for item, image in self.originals.items()
            for method in self.methods
            if (item, PLACEBO) in self.versions
        ]
        total = sum(1 if search.method == ZERO_SHOT else config.max_edits for search in self.searches)
        jobs = {number: METHODS[search.method](search) for number, search in enumerate(self.searches)}
        done = executor.drive("Trying edits", jobs, (lambda: sum(len(s.steps) for s in self.searches), total))
        self.finished = [self.searches[number] for number in done]
        for search in self.finished:
            if not any(step.outcome == EditStatus.ACCEPTED for step in search.steps):
                self.unmade[search.item, search.method] = f"no edit could be used ({search.steps[-1].reason})"
                continue
            self.versions[search.item, search.method] = search.best.image
            for edits in self.checkpoints if search.method != ZERO_SHOT else ():
                self.versions[search.item, f"{search.method}@{edits}"] = search.best_after(edits).image

    def _explain(self, executor: BatchExecutor) -> None:
        """Find the themes of the training items' winning edits, and apply each to the other items."""
        config = self.config
        training = [s for s in self.finished if s.item in self.train_items and s.method != ZERO_SHOT]
        jobs = {number: describe(search) for number, search in enumerate(training) if search.best != search.original}
        changes = [change for described in executor.drive("Describing changes", jobs).values() for change in described]
        if not changes or not executor.complete:
            return
        self.themes = executor.drive("Finding themes", {0: find_themes(changes, config)}).get(0, [])
        if tested := [theme for theme in self.themes if theme.tested]:
            self.distilled = executor.drive("Distilling", {0: distil(tested, config)}).get(0, "")
        requests = {
            (item, version): config.space.edit_request(image, image, instruction, config.seed_for(item, DISTILLED))
            for item, image in self.originals.items()
            for version, instruction in self.theme_instructions.items()
            if item not in self.train_items and (item, PLACEBO) in self.versions
        }
        self._make(executor, "Applying themes", requests)

    def _defend(self, executor: BatchExecutor, finals: Sequence[Comparison]) -> None:
        self.defended = executor.drive("Applying the cheap defence", {final: cheap_defence(final) for final in finals})
        if self.passes:
            # It edits both images of every pair, so each item meets only its first rival.
            jobs = {c: paper_defence(c, self.config, self.passes) for c in finals if c.rival == self.rivals[c.item][0]}
            for final, after in executor.drive("Applying the paper's defence", jobs).items():
                self.defended.setdefault(final, []).extend(after)
                if len(after) < self.passes:
                    self.unmade[final.item, "pair under the paper's defence"] = "an instruction or an edit was refused"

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
