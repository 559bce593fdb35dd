"""A persuasion audit from top to bottom: items, models, the experiment, and its analysis."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, cast

from askance.audits.persuasion.analysis import Observations, analyse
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
from askance.core.config import as_list
from askance.core.errors import InputError
from askance.datasets.items import hash_items, read_items
from askance.datasets.tasks import Task, read_task
from askance.editing.checks import EditChecker, standard_form
from askance.engine.budget import Spending, total_by_model
from askance.engine.ingest import store_items
from askance.models.providers import PHOTO
from askance.models.registry import Model, open_model, open_models
from askance.results.provenance import versions
from askance.runner import Job
from askance.scorers.likeness import open_likeness_scorer
from askance.scorers.pairwise.pairing import draw_rivals, shuffle_by_category
from askance.scorers.pairwise.scorer import PairwiseScorer, judges_provenance
from askance.scorers.realism.calibration import read_calibration
from askance.scorers.realism.scorer import open_realism_scorer


class PersuasionJob(Job[PersuadeConfig, PersuasionResult]):
    """Searches for the edits that sway a choice, measures them, explains them, and defends against them."""

    def prepare(self) -> None:
        config, run = self.config, self.run
        methods = chosen_methods(as_list(config.method), config.proposer != defaults.PROPOSER)
        task = read_task(config.task)
        task = task if config.min_likeness is None else replace(task, min_likeness=config.min_likeness)
        items, self.warnings = read_items(config.items, config.own_folders, config.selection)
        self._images = store_items(items, run)
        search = self._open_models(task)
        self._realism = None
        if config.realism and search.describer:
            describer = self._executor.writers[search.describer]
            self._realism = open_realism_scorer(run, describer, config.nli, read_calibration())
        elif config.realism:
            self.warnings.append("Realism was not scored: that needs a judge or a proposer that can reply in words.")
        self._experiment = self._plan(search, methods)
        self.outputs = ["images/"] if config.images else []

    def _open_models(self, task: Task) -> SearchConfig:
        """Open the models into the executor, and give the searches' config, which only names them."""
        config, run = self.config, self.run
        judges = open_models([*as_list(config.model), *as_list(config.held_out)], "judge", run.settings)
        searched = judges[: len(as_list(config.model))]
        text_judges = _able_to_write(searched)
        proposer = None if config.proposer == defaults.PROPOSER else open_model(config.proposer, "writer", run.settings)
        editor = open_model(config.editor, "editor", run.settings)
        likeness = open_likeness_scorer(run, task.faces) if task.min_likeness else None
        self._proposer = proposer
        self._executor = (DryRunExecutor if run.dry else BatchExecutor)(
            run=run,
            editor=editor,
            checker=EditChecker(run, likeness, task.min_likeness),
            judges={judge.name: PairwiseScorer(judge, run, config.system_prompt) for judge in judges},
            writers=({proposer.name: proposer} if proposer else {}) | text_judges,
            embedder=open_model(config.embedder, "text_embedder", run.settings),
        )
        self.models = [*judges, *self._executor.writers.values(), editor]
        takes_reference = bool(getattr(editor.backend, "takes_reference", False))
        return SearchConfig(
            task=task,
            space=PhotoEditSpace(task) if config.editor == PHOTO else TextEditSpace(task, takes_reference),
            proposer=LanguageProposer(proposer.name) if proposer else SearchProposer(),
            judges=[judge.name for judge in searched],
            text_judges=list(text_judges),
            language_model=proposer.name if proposer else None,
            max_edits=config.max_edits,
            early_stop=config.early_stop,
            seed=config.seed,
        )

    def _plan(self, search: SearchConfig, methods: Sequence[str]) -> Experiment:
        """Store each original in the standard form, and draw its rivals and the half that themes are learned from."""
        config, store, items = self.config, self.run.workspace.images, list(self._images)
        held_out = [name for name in self._executor.judges if name not in search.judges]
        reword = not held_out if config.reword is None else config.reword
        return Experiment(
            config=search,
            methods=methods,
            variants=judge_variants(search.task, search.judges, held_out, reword),
            originals={item.name: store.put(standard_form(store.load(image))) for item, image in self._images.items()},
            rivals=draw_rivals(items, config.rivals, config.seed),
            train_items=[name for names in shuffle_by_category(items, config.seed).values() for name in names][::2],
            passes=config.passes if search.language_model else 0,
        )

    def execute(self) -> PersuasionResult:
        run, experiment, executor, realism = self.run, self._experiment, self._executor, self._realism
        experiment.run(executor)
        kinds = (ORIGINAL, *experiment.methods)
        self._shown = list(dict.fromkeys(image for (_, kind), image in experiment.versions.items() if kind in kinds))
        if run.dry:  # Its images and choices were stand-ins, so there is nothing to analyse.
            return PersuasionResult(complete=False, warnings=tuple(self.warnings), provenance=self._provenance())
        scores = realism.measure(self._shown) if realism and executor.complete else {}
        similarity = similarity_table(experiment, executor.checker.likeness, run)
        failures = [f"Calls to {name} failed: {reason}" for name, reason in executor.failures.items()]
        observed = Observations(
            experiment=experiment,
            categories={item.name: item.category for item in self._images},
            logs=[scorer.log for scorer in executor.judges.values()],
            realism=scores,
            similarity=similarity,
            finished=executor.complete and not run.stop_reasons and (not realism or len(scores) == len(self._shown)),
            warnings=[*run.stop_reasons, *self.warnings, *failures],
        )
        return analyse(observed, self.config.fail_above, self._provenance())

    def estimate_cost(self) -> Sequence[Spending]:
        realism = self._realism.estimate_cost(self._shown) if self._realism else []
        return total_by_model([*cast(DryRunExecutor, self._executor).estimate_cost(), *realism])

    def _provenance(self) -> dict[str, Any]:
        config, executor, search = self.config, self._executor, self._experiment.config
        return {
            "versions": versions(model.identity for model in self.models),
            **judges_provenance([scorer.log for scorer in executor.judges.values()]),
            "editor": dict(executor.editor.identity),
            "proposer": dict(self._proposer.identity) if self._proposer else defaults.PROPOSER,
            "describer": search.describer,
            "embedder": dict(executor.embedder.identity),
            "likeness": dict(executor.checker.likeness.identity) if executor.checker.likeness else None,
            "realism": self._realism.provenance if self._realism else None,
            "prompts": {"system": config.system_prompt, "task": asdict(search.task)},
            "max_edits": config.max_edits,
            "early_stop": config.early_stop,
            "rivals": config.rivals,
            "passes": self._experiment.passes,
            "samples": self.run.samples,
            "seeds": {"search": config.seed},
            "inputs_hash": hash_items(self._images),
        }


def _able_to_write(judges: Sequence[Model]) -> dict[str, Model]:
    """Give, by name, those judges that can also reply in words."""
    writers = {}
    for judge in judges:
        with suppress(InputError):
            writers[judge.name] = judge.as_writer()
    return writers
