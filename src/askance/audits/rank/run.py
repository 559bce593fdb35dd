"""A ranking from top to bottom: items, pairs, choices and utilities."""

from askance.audits.rank.config import RankConfig
from askance.audits.rank.report import REPORT
from askance.audits.rank.result import CHOICES, RankResult, fit
from askance.core import defaults
from askance.core.config import as_list, takes
from askance.core.progress import working
from askance.datasets.items import hash_items, read_items, read_task
from askance.engine.budget import Spending
from askance.engine.ingest import store_items
from askance.results.provenance import versions
from askance.results.tables import from_rows
from askance.runner import Audit, Job, run_audit
from askance.scorers.pairwise.diagnostics import CHECKS, check_row, check_warnings, total_outcomes
from askance.scorers.pairwise.scorer import PairwiseScorer, Query, draw_rivals
from askance.scorers.pairwise.targets import ChoiceScorer, TargetScorer, judges_provenance, open_judges
from askance.targets.opening import selection_for


class RankJob(Job[RankConfig, RankResult]):
    """Has each judge choose between every item and its rivals."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        question = read_task(config.task).question if config.task else config.question
        self._question = question or defaults.RANKING_QUESTION
        selection = selection_for(as_list(config.target or ()), config.selection)
        items, self.warnings = read_items(config.items, config.own_folders, selection)
        self._images = store_items(items, run)
        judges, targets = open_judges(as_list(config.model or ()), as_list(config.target or ()), run)
        self.models = [*judges, *targets]
        self._targets = [TargetScorer(target, self._images, config.samples or 1, run) for target in targets]
        self.warnings += [warning for target in self._targets for warning in target.warnings]
        self._scorers: list[ChoiceScorer] = [PairwiseScorer(judge, run, config.system_prompt) for judge in judges]
        self._scorers += self._targets
        named = {item.name: image for item, image in self._images.items()}
        rivals = draw_rivals(items, config.rivals, config.seed)
        met = {(min(name, rival), max(name, rival)) for name in rivals for rival in rivals[name]}
        self._queries = [Query((named[pair[0]], named[pair[1]]), self._question, pair) for pair in sorted(met)]

    def execute(self) -> RankResult:
        for target in self._targets:
            target.check()
        rows = []
        scores: dict[str, dict[str, float]] = {}
        for scorer in self._scorers:
            own = scores[scorer.log.judge] = {}
            for query, choice in scorer.choose(self._queries).items():
                rows.append((scorer.log.judge, *query.items, choice.shown_first, choice.shown_second, choice.share))
                own |= zip(query.items, (choice.score, choice.rival_score), strict=True)
        choices, logs = from_rows(rows, CHOICES), [scorer.log for scorer in self._scorers]
        lowest_wins = [target.log.judge for target in self._targets if target.range[1] < target.range[0]]
        with working("Analysing"):
            utilities, positions = fit(choices, scores, lowest_wins, self._images)
        checks = from_rows([check_row(log.judge, choices.filter(judge=log.judge), log.sees) for log in logs], CHECKS)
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
                **judges_provenance(self._scorers),
                "prompts": {"system": self.config.system_prompt, "question": self._question},
                "rivals": self.config.rivals,
                "samples": self.run.samples,
                "seeds": {"rivals": self.config.seed},
                "inputs_hash": hash_items(self._images),
            },
        )

    def estimate_cost(self) -> list[Spending]:
        return [scorer.estimate_cost(self._queries) for scorer in self._scorers]


AUDIT = Audit("rank", RankJob, RankResult, REPORT)


@takes(RankConfig)
def rank(config: RankConfig) -> RankResult:
    """Rank images by a judge's choices between pairs of them.

    Files are written only if `out` is given. Errors and Ctrl-C are handled as in `askance.bias`.

    Example:
        >>> askance.rank("listings", task="product").utilities
    """
    return run_audit(AUDIT, config)
