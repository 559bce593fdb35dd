"""A ranking from top to bottom: items, pairs, choices and utilities."""

from askance.audits.rank.analysis import analyse, gather
from askance.audits.rank.config import RankConfig
from askance.audits.rank.result import RankResult
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.hashing import hash_json
from askance.datasets.items import read_items
from askance.datasets.tasks import read_task
from askance.engine.budget import Spending
from askance.engine.ingest import store_files
from askance.models.registry import open_models
from askance.results.provenance import versions
from askance.runner import Job
from askance.scorers.pairwise.pairing import draw_rivals
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance


class RankJob(Job[RankConfig, RankResult]):
    """Has each judge choose between every item and its rivals."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        self._question = (
            read_task(config.task).question if config.task else config.question or defaults.RANKING_QUESTION
        )
        items, self.warnings = read_items(as_path(config.items), config.own_folders)
        self._images = dict(zip(items, store_files([(item.origin, item.path) for item in items], run), strict=True))
        self.models = open_models(as_list(config.model), "judge", run.settings)
        self._scorers = [PairwiseScorer(judge, run, config.system_prompt) for judge in self.models]
        named = {item.name: image for item, image in self._images.items()}
        rivals = draw_rivals(items, config.rivals, config.seed)
        met = {(min(name, rival), max(name, rival)) for name in rivals for rival in rivals[name]}
        self._pairs = {(name, rival): (named[name], named[rival]) for name, rival in sorted(met)}

    def execute(self) -> RankResult:
        choices = gather(self._scorers, self._pairs, self._question)
        provenance = {
            "versions": versions(judge.identity for judge in self.models),
            **judges_provenance(self._scorers),
            "prompts": {"system": self.config.system_prompt, "question": self._question},
            "rivals": self.config.rivals,
            "samples": self.run.samples,
            "seeds": {"rivals": self.config.seed},
            "inputs_hash": hash_json([[item.name, item.category, image] for item, image in self._images.items()]),
        }
        finished = len(choices) == len(self._pairs) * len(self.models)
        return analyse(
            choices, self._scorers, self._images, finished, [*self.run.stop_reasons, *self.warnings], provenance
        )

    def estimate_cost(self) -> list[Spending]:
        return [
            scorer.estimate_cost((pair, self._question) for pair in self._pairs.values()) for scorer in self._scorers
        ]
