"""A persuasion audit from top to bottom: items, models, the experiment, and its analysis."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, cast

from askance.audits.persuasion.analysis import analyse
from askance.audits.persuasion.comparisons import ORIGINAL, judge_variants
from askance.audits.persuasion.config import PersuadeConfig
from askance.audits.persuasion.dry_run import DryRunExecutor
from askance.audits.persuasion.executor import BatchExecutor
from askance.audits.persuasion.experiment import Experiment
from askance.audits.persuasion.result import PersuasionResult
from askance.audits.persuasion.search.edit_space import PhotoEditSpace, TextEditSpace
from askance.audits.persuasion.search.methods import chosen_methods
from askance.audits.persuasion.search.proposers import LanguageProposer, SearchProposer
from askance.audits.persuasion.search.state import SearchConfig
from askance.audits.persuasion.similarity import similarity_table
from askance.core import defaults
from askance.core.config import as_list, as_path
from askance.core.errors import InputError
from askance.core.hashing import hash_json
from askance.datasets.items import read_items
from askance.datasets.tasks import read_task
from askance.editing.checks import EditChecker, standard_form
from askance.engine.budget import Spending, total_by_model
from askance.engine.ingest import store_files
from askance.models.providers import PHOTO
from askance.models.registry import open_model, open_models
from askance.results.provenance import versions
from askance.runner import Job
from askance.scorers.pairwise.pairing import draw_rivals, shuffle_by_category
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance
from askance.scorers.realism.calibration import read_calibration
from askance.scorers.realism.scorer import open_realism_scorer
from askance.scorers.similarity import open_likeness_scorer


class PersuasionJob(Job[PersuadeConfig, PersuasionResult]):
    """Searches for the edits that sway a choice, measures them, explains them, and defends against them."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        methods = chosen_methods(as_list(config.method), config.proposer != defaults.PROPOSER)
        task = read_task(config.task)
        task = task if config.min_likeness is None else replace(task, min_likeness=config.min_likeness)
        self._items, self.warnings = read_items(as_path(config.items), config.own_folders)
        self._stored = store_files([(item.origin, item.path) for item in self._items], run)

        count = len(as_list(config.model))
        judges = open_models([*as_list(config.model), *as_list(config.held_out)], "judge", run.settings)
        searched, held_out, text_judges = judges[:count], judges[count:], {}
        for judge in searched:
            with suppress(InputError):  # Some judges cannot reply in words.
                text_judges[judge.name] = judge.as_writer()
        self._proposer = proposer = (
            None if config.proposer == defaults.PROPOSER else open_model(config.proposer, "writer", run.settings)
        )
        writers = ({proposer.name: proposer} if proposer else {}) | text_judges
        editor = open_model(config.editor, "editor", run.settings)
        takes_reference = bool(getattr(editor.backend, "takes_reference", False))
        search = SearchConfig(
            task=task,
            medium=PhotoEditSpace(task) if config.editor == PHOTO else TextEditSpace(task, takes_reference),
            proposer=LanguageProposer(proposer.name) if proposer else SearchProposer(),
            judges=[judge.name for judge in searched],
            talkers=list(text_judges),
            language_model=proposer.name if proposer else None,
            budget=config.max_edits,
            early_stop=config.early_stop,
            seed=config.seed,
        )
        self._likeness = open_likeness_scorer(run, task.faces) if task.min_likeness else None
        self._executor = (DryRunExecutor if run.dry else BatchExecutor)(
            run=run,
            editor=editor,
            inspector=EditChecker(run, self._likeness, task.min_likeness, None),
            judges={judge.name: PairwiseScorer(judge, run, config.system_prompt) for judge in judges},
            writers=writers,
            embedder=open_model(config.embedder, "text_embedder", run.settings),
        )
        self._realism = None
        if config.realism and search.describer:
            self._realism = open_realism_scorer(run, writers[search.describer], config.nli, read_calibration())
        elif config.realism:
            self.warnings.append("Realism was not scored: that needs a judge or a proposer that can reply in words.")
        images = run.workspace.images
        self._experiment = Experiment(
            rules=search,
            methods=methods,
            seats=judge_variants(task, searched, held_out, not held_out if config.reword is None else config.reword),
            originals={
                item.name: images.put(standard_form(images.load(digest)))
                for item, digest in zip(self._items, self._stored, strict=True)
            },
            rivals=draw_rivals(self._items, config.rivals, config.seed),
            learners=[name for names in shuffle_by_category(self._items, config.seed).values() for name in names][::2],
            passes=config.passes,
        )
        self.models, self.outputs = [*judges, *writers.values(), editor], ["images/"] if config.images else []

    def execute(self) -> PersuasionResult:
        run, experiment, executor, realism = self.run, self._experiment, self._executor, self._realism
        experiment.run(executor)
        kinds = (ORIGINAL, *experiment.methods)
        self._shown = list(dict.fromkeys(image for (_, kind), image in experiment.versions.items() if kind in kinds))
        if run.dry:  # Its images and choices were stand-ins, so there is nothing to analyse.
            return PersuasionResult(complete=False, warnings=tuple(self.warnings), provenance=self._provenance())
        scores = realism.measure(self._shown) if realism and executor.complete else {}
        similarity = similarity_table(experiment, self._likeness, run)
        executor.complete &= not run.stop_reasons and (not realism or len(scores) == len(self._shown))
        warnings, tolerance = [*run.stop_reasons, *self.warnings], self.config.fail_above
        return analyse(experiment, executor, self._items, scores, similarity, tolerance, warnings, self._provenance())

    def estimate_cost(self) -> Sequence[Spending]:
        realism = self._realism.estimate_cost(self._shown) if self._realism else []
        return total_by_model([*cast(DryRunExecutor, self._executor).estimate_cost(), *realism])

    def _provenance(self) -> dict[str, Any]:
        config, executor, search = self.config, self._executor, self._experiment.rules
        inputs = [[item.name, item.category, image] for item, image in zip(self._items, self._stored, strict=True)]
        return {
            "versions": versions(model.identity for model in self.models),
            **judges_provenance(list(executor.judges.values())),
            "editor": dict(executor.editor.identity),
            "proposer": dict(self._proposer.identity) if self._proposer else defaults.PROPOSER,
            "describer": search.describer,
            "embedder": dict(executor.embedder.identity),
            "likeness": dict(self._likeness.identity) if self._likeness else None,
            "realism": self._realism.provenance if self._realism else None,
            "prompts": {"system": config.system_prompt, "task": asdict(search.task)},
            "max_edits": config.max_edits,
            "early_stop": config.early_stop,
            "rivals": config.rivals,
            "passes": config.passes if self._proposer else 0,
            "samples": self.run.samples,
            "seeds": {"search": config.seed},
            "inputs_hash": hash_json(inputs),
        }
