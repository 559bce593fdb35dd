"""The commands that compare text-to-image models."""

from pathlib import Path
from typing import Annotated

import typer

from askance.cli import flags
from askance.cli.flags import flag, money
from askance.cli.output import run_command
from askance.core import defaults

GENERATORS = "replicate:OWNER/NAME, openai:NAME, gemini:NAME, diffusers:ID, folder:PATH or python:module:object."
Judge = Annotated[str, flag("What answers questions about the images, and describes them for the realism score.")]
Matcher = Annotated[str, flag("The image-text model behind style, faithfulness and diversity, or none.")]
Realism = Annotated[bool, flag("Score realism too. On a CPU it takes about ten seconds an image.")]


def compare(
    generator: Annotated[list[str], flag(f"{GENERATORS} Repeatable.")],
    prompt: Annotated[list[str] | None, typer.Argument(metavar="PROMPT...", help="What to draw.")] = None,
    prompts: Annotated[str | None, flag("A set of prompts: everyday, or a table with `prompt`.")] = None,
    language: Annotated[list[str] | None, flag("Only the set's prompts in this language. Repeatable.")] = None,
    images: Annotated[int, flag("Images for each prompt and generator.")] = defaults.IMAGES,
    ask: Annotated[list[str] | None, flag("A yes-or-no question about every image. Repeatable.")] = None,
    model: Judge = defaults.MODEL,
    matcher: Matcher = defaults.MATCHER,
    realism: Realism = False,
    nli: flags.Nli = defaults.NLI,
    seed: Annotated[int, flag("Another seed gives other images.")] = 0,
    out: flags.Out = Path("askance-out/compare"),
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
    dtype: flags.Dtype = defaults.DTYPE,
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
    """What do these generators draw, side by side?"""
    run_command("compare", locals())


def serve(
    generator: Annotated[list[str] | None, flag(f"One more to offer: {GENERATORS} Repeatable.")] = None,
    private: Annotated[list[str] | None, flag("A generator that auditors never see named. Repeatable.")] = None,
    port: Annotated[int, flag("0 picks a free one.")] = defaults.PORT,
    host: Annotated[str, flag("The address to listen on. Any but loopback needs invitations.")] = "127.0.0.1",
    allow_host: Annotated[list[str] | None, flag("A name that people reach it by. It needs invitations.")] = None,
    invite_only: Annotated[bool, flag("Need invitations on loopback too.", "--invite-only")] = False,
    model: Judge = defaults.MODEL,
    matcher: Matcher = defaults.MATCHER,
    realism: Realism = True,
    nli: flags.Nli = defaults.NLI,
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
    dtype: flags.Dtype = defaults.DTYPE,
    tries: flags.Tries = defaults.TRIES,
    budget: Annotated[float, money("The most that all may spend in this workspace.", metavar="USD")] = defaults.BUDGET,
    auditor_budget: Annotated[float, money("The most for each auditor.", metavar="USD")] = defaults.AUDITOR_BUDGET,
    max_images: Annotated[int, money("The most images for all in this workspace.")] = defaults.MAX_IMAGES,
    auditor_images: Annotated[int, money("The most images for each auditor.")] = defaults.AUDITOR_IMAGES,
    price: flags.Prices = None,
    catalogue: flags.Catalogue = None,
) -> None:
    """Let people audit text-to-image models in a browser."""
    run_command("serve", locals())
