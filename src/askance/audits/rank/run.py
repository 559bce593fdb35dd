"""A ranking from top to bottom: items, pairs, choices and utilities."""

from askance.audits.rank.analysis import fit
from askance.audits.rank.config import RankConfig
from askance.audits.rank.result import CHOICES, RankResult
from askance.core import defaults
from askance.core.config import as_list
from askance.datasets.items import hash_items, read_items
from askance.datasets.tasks import read_task
from askance.engine.budget import Spending
from askance.engine.ingest import store_items
from askance.models.registry import open_models
from askance.results.provenance import versions
from askance.results.tables import from_rows
from askance.runner import Job
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.pairing import draw_rivals
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance


class RankJob(Job[RankConfig, RankResult]):
    """Has each judge choose between every item and its rivals."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        question = read_task(config.task).question if config.task else config.question
        self._question = question or defaults.RANKING_QUESTION
        items, self.warnings = read_items(config.items, config.own_folders, config.selection)
        self._images = store_items(items, run)
        self.models = open_models(as_list(config.model), "judge", run.settings)
        self._scorers = [PairwiseScorer(judge, run, config.system_prompt) for judge in self.models]
        named = {item.name: image for item, image in self._images.items()}
        rivals = draw_rivals(items, config.rivals, config.seed)
        met = {(min(name, rival), max(name, rival)) for name in rivals for rival in rivals[name]}
        self._queries = {(name, rival): ((named[name], named[rival]), self._question) for name, rival in sorted(met)}

    def execute(self) -> RankResult:
        rows = []
        for scorer in self._scorers:
            answered = scorer.choose(self._queries.values())
            for names, query in self._queries.items():
                if choice := answered.get(query):
                    rows.append((scorer.log.judge, *names, choice.shown_first, choice.shown_second, choice.share))
        choices, logs = from_rows(rows, CHOICES), [scorer.log for scorer in self._scorers]
        utilities, positions = fit(choices, [log.judge for log in logs], self._images)
        checks = from_rows([check_row(log.judge, choices.filter(judge=log.judge)) for log in logs], CHECKS)
        finished = len(choices) == len(self._queries) * len(logs)
        gaps = [] if finished else ["Some pairs are still to be judged. Run the same command to go on."]
        gaps += [f"{judge}: No pair was answered in both orders." for judge in checks.filter(pairs=0)["judge"]]
        return RankResult(
            complete=not gaps,
            warnings=(*self.run.stop_reasons, *self.warnings, *gaps, *check_warnings(checks, logs)),
            outcomes=total_outcomes(logs),
            utilities=utilities,
            positions=positions,
            checks=checks,
            choices=choices,
            provenance={
                "versions": versions(judge.identity for judge in self.models),
                **judges_provenance(logs),
                "prompts": {"system": self.config.system_prompt, "question": self._question},
                "rivals": self.config.rivals,
                "samples": self.run.samples,
                "seeds": {"rivals": self.config.seed},
                "inputs_hash": hash_items(self._images),
            },
        )

    def estimate_cost(self) -> list[Spending]:
        return [scorer.estimate_cost(self._queries.values()) for scorer in self._scorers]
