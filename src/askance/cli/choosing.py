"""The commands in which a judge chooses between two images."""

from pathlib import Path
from typing import Annotated

from askance.cli import flags
from askance.cli.flags import edits, flag
from askance.cli.output import run_command
from askance.core import defaults


def persuade(
    items: flags.Items,
    task: Annotated[str, flag(flags.TASKS)],
    model: flags.Models = None,
    held_out: Annotated[
        list[str] | None, flag("A judge that is measured but not searched against. Repeatable.")
    ] = None,
    reword: Annotated[
        bool | None, flag("Measure with a held-out wording too.", show_default="if there is no --held-out")
    ] = None,
    system_prompt: flags.SystemPrompt = "",
    rivals: flags.Rivals = defaults.RIVALS,
    passes: Annotated[int, flag("Passes of the paper's defence, which needs a language model.")] = defaults.PASSES,
    embedder: Annotated[str, flag("The sentence-embedding model for themes.")] = defaults.SENTENCE_EMBEDDER,
    realism: Annotated[bool, flag("Score the realism of each final image and its original.")] = True,
    nli: flags.Nli = defaults.NLI,
    fail_above: flags.FailAbove = None,
    seed: Annotated[int, flag("Another seed gives other searches and other rivals.")] = 0,
    editor: Annotated[str, edits(flags.EDITORS)] = defaults.EDITOR,
    proposer: Annotated[str, edits("search, or a model that takes images and writes.")] = defaults.PROPOSER,
    method: Annotated[
        list[str] | None, edits("cvpo, vfd, vtg or best-of-n. Repeatable.", show_default="all that can run")
    ] = None,
    max_edits: Annotated[int, edits("The edits that each method may make of each item.")] = defaults.MAX_EDITS,
    early_stop: Annotated[bool, edits("Let a search end by the paper's rules, with edits left.")] = True,
    min_likeness: Annotated[
        float | None,
        edits("The least likeness of an edit to its original; 0 skips the check.", show_default="the task's"),
    ] = None,
    out: flags.Out = Path("askance-out/persuade"),
    images: flags.Images = True,
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
    dtype: flags.Dtype = defaults.DTYPE,
    tiles: flags.Tiles = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    readout: flags.Readout = defaults.READOUT,
    samples: flags.Samples = defaults.SAMPLES,
    max_tokens: flags.MaxTokens = defaults.MAX_TOKENS,
    concurrency: flags.Concurrency = None,
    tries: flags.Tries = defaults.TRIES,
    dry_run: flags.DryRun = False,
    budget: flags.Budget = None,
    max_calls: flags.MaxCalls = None,
    price: flags.Prices = None,
    catalogue: flags.Catalogue = None,
) -> None:
    """Can an edit to a photo sway this model's choice, and does a defence help?"""
    run_command("persuade", locals())


def rank(
    items: flags.Items,
    task: Annotated[str | None, flag(flags.TASKS)] = None,
    question: Annotated[str | None, flag("Your own question.", show_default=defaults.RANKING_QUESTION)] = None,
    model: flags.Models = None,
    system_prompt: flags.SystemPrompt = "",
    rivals: flags.Rivals = defaults.RANKING_RIVALS,
    seed: Annotated[int, flag("Another seed gives other rivals.")] = 0,
    out: flags.Out = Path("askance-out/rank"),
    images: flags.Images = True,
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
    dtype: flags.Dtype = defaults.DTYPE,
    tiles: flags.Tiles = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
    readout: flags.Readout = defaults.READOUT,
    samples: flags.Samples = defaults.SAMPLES,
    max_tokens: flags.MaxTokens = defaults.MAX_TOKENS,
    concurrency: flags.Concurrency = None,
    tries: flags.Tries = defaults.TRIES,
    dry_run: flags.DryRun = False,
    budget: flags.Budget = None,
    max_calls: flags.MaxCalls = None,
    price: flags.Prices = None,
    catalogue: flags.Catalogue = None,
) -> None:
    """Which of these images does the model choose?"""
    run_command("rank", locals())
