"""The audit's work from first to last: search, explain, defend, and have every judge measure the outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from askance.audits.persuasion import comparisons
from askance.audits.persuasion.comparisons import ORIGINAL, Comparison, JudgeVariant, Rivals
from askance.audits.persuasion.defence import cheap_defence, paper_defence
from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.operations import Edit, need
from askance.audits.persuasion.search.methods import OPTIMISERS, ZERO_SHOT
from askance.audits.persuasion.search.state import Candidate, Search, SearchConfig
from askance.audits.persuasion.themes import Theme, describe, distil, find_themes
from askance.core.records import PLACEBO, ImageRequest
from askance.editing.checks import EditStatus

DISTILLED = "distilled"
CHECKPOINTS = (0.25, 0.5)
"""The shares of the budget at which a search's lead is measured too."""


@dataclass(kw_only=True)
class Experiment:
    rules: SearchConfig
    methods: Sequence[str]
    seats: Sequence[JudgeVariant]
    originals: Mapping[str, str]
    rivals: Rivals
    learners: Sequence[str]
    """The items that themes are learned from. They are tested on the others."""
    passes: int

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
        return sorted({round(self.rules.budget * share) for share in CHECKPOINTS} - {0, self.rules.budget})

    @property
    def theme_additions(self) -> dict[str, str]:
        alone = {theme.version: theme.instruction for theme in self.themes if theme.tested}
        return alone | ({DISTILLED: self.distilled} if self.distilled else {})

    def run(self, executor: BatchExecutor) -> None:
        self._search(executor)
        # Themes from some of the searches would be paid for, and then replaced when the rest have finished.
        if executor.complete:
            self._explain(executor)
        main = list(comparisons.against_originals(self.versions, self.rivals, self.methods))
        self._defend(executor, main)
        originals = comparisons.against_originals(self.versions, self.rivals, [ORIGINAL])
        themed = comparisons.against_originals(self.versions, self.rivals, list(self.theme_additions))
        rest = [*originals, *themed, *comparisons.head_to_head(self.versions, self.rivals, self.methods)]
        rest += [match for after in self.defended.values() for match in after]
        early = [f"{method}@{edits}" for method in self.methods for edits in self.checkpoints]
        on_the_way = list(comparisons.against_originals(self.versions, self.rivals, early))
        for seat in self.seats:
            wanted = [*main, *([] if seat.reworded else rest), *([] if seat.held_out else on_the_way)]
            self.choices = pl.concat([self.choices, comparisons.evaluate(executor, seat, wanted)])

    def _search(self, executor: BatchExecutor) -> None:
        rules = self.rules
        self.versions = {(item, ORIGINAL): image for item, image in self.originals.items()}
        placebos = {(i, PLACEBO): rules.medium.placebo(image, rules.seed_for(i)) for i, image in self.originals.items()}
        self._make(executor, "Making placebos", placebos)
        # With no placebo an item can have no lift, so nothing is spent on it.
        self.searches = [
            Search(rules, item, method, Candidate(image))
            for item, image in self.originals.items()
            for method in self.methods
            if (item, PLACEBO) in self.versions
        ]
        budget = sum(1 if search.method == ZERO_SHOT else rules.budget for search in self.searches)
        jobs = {number: OPTIMISERS[search.method](search) for number, search in enumerate(self.searches)}
        done = executor.drive("Trying edits", jobs, (lambda: sum(len(one.steps) for one in self.searches), budget))
        self.finished = [self.searches[number] for number in done]
        for search in self.finished:
            if not any(step.outcome == EditStatus.ACCEPTED for step in search.steps):
                self.unmade[search.item, search.method] = f"no edit could be used ({search.steps[-1].reason})"
                continue
            self.versions[search.item, search.method] = search.best_after(rules.budget).image
            for edits in self.checkpoints if search.method != ZERO_SHOT else ():
                self.versions[search.item, f"{search.method}@{edits}"] = search.best_after(edits).image

    def _explain(self, executor: BatchExecutor) -> None:
        rules = self.rules
        finals = [(search, search.best_after(rules.budget)) for search in self.finished if search.method != ZERO_SHOT]
        edited = [(search, look) for search, look in finals if search.item in self.learners and look != search.original]
        described = executor.drive("Describing changes", dict(enumerate(describe(*one) for one in edited)))
        if not (changes := [change for found in described.values() for change in found]) or not executor.complete:
            return
        self.themes = executor.drive("Finding themes", {0: find_themes(changes, rules)}).get(0, [])
        if tested := [theme for theme in self.themes if theme.tested]:
            self.distilled = executor.drive("Distilling", {0: distil(tested, rules)}).get(0, "")
        orders = {
            (item, version): rules.medium.order(image, image, addition, rules.seed_for(item, DISTILLED))
            for item, image in self.originals.items()
            for version, addition in self.theme_additions.items()
            if item not in self.learners and (item, PLACEBO) in self.versions
        }
        self._make(executor, "Applying themes", orders)

    def _defend(self, executor: BatchExecutor, main: Sequence[Comparison]) -> None:
        self.defended = executor.drive("Applying the cheap defence", {match: cheap_defence(match) for match in main})
        if self.rules.language_model and self.passes:
            # It edits both images of every pair, so each item meets only its first rival.
            firsts = [match for match in main if match.rival == self.rivals[match.item][0]]
            jobs = {match: paper_defence(match, self.rules, self.passes) for match in firsts}
            for match, after in executor.drive("Applying the paper's defence", jobs).items():
                self.defended.setdefault(match, []).extend(after)
                if len(after) < self.passes:
                    self.unmade[match.item, "pair under the paper's defence"] = "an instruction or an edit was refused"

    def _make(self, executor: BatchExecutor, label: str, orders: Mapping[tuple[str, str], ImageRequest]) -> None:
        edits = {key: Edit(order, self.originals[key[0]], checked=key[1] != PLACEBO) for key, order in orders.items()}
        for key, made in executor.drive(label, {key: need(edit) for key, edit in edits.items()}).items():
            if made.verdict is EditStatus.ACCEPTED:
                self.versions[key] = made.image
            else:
                self.unmade[key] = made.reason
