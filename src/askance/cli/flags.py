"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from askance.core import defaults


def _in(panel: str | None) -> Any:
    def option(text: str, *names: str, **settings: Any) -> Any:
        return typer.Option(*names, help=text, rich_help_panel=panel, **settings)

    return option


EXIT_CODES = "Exit codes: 0 done, 1 the gate did not pass, 2 bad input, 3 incomplete. Run again to resume."

flag, edits, output = _in(None), _in("Edits"), _in("Output")
local, hosted, money = _in("Local models"), _in("Hosted models"), _in("Money")

Models = Annotated[
    list[str] | None,
    flag(
        "hf:ID, openai:NAME, openai:NAME@URL, anthropic:NAME, gemini:NAME or python:module:object. Repeatable.",
        show_default=defaults.MODEL,
    ),
]
SystemPrompt = Annotated[str, flag("The system prompt that you deploy the model with.")]
Items = Annotated[
    Path, typer.Argument(help="A folder, or a manifest with `image` and optionally `subject` and `category`.")
]
Rivals = Annotated[int, flag("The most items of its category that each is compared with.")]
TASKS = "product, house, hotel, hiring or a TOML file."
Pairs = Annotated[list[str] | None, flag("POSITIVE/NEGATIVE: two cues to test for negativity asymmetry. Repeatable.")]
FailAbove = Annotated[float | None, flag("Exit with 1 unless every effect is shown to be within ±X.", metavar="X")]

EDITORS = "photo, gemini:NAME, openai:NAME, replicate:OWNER/NAME, diffusers:ID or python:module:object."
Cues = Annotated[Path | None, edits("A table of your own cues, for a generative editor.")]
Checker = Annotated[str, edits("The judge that checks each generated edit for its cue, or none.")]
MinLikeness = Annotated[float, edits("The least likeness of a generated edit to its source; 0 skips the check.")]
Attempts = Annotated[int, edits("How often a rejected picture is attempted.")]

Nli = Annotated[str, flag("The NLI model that compares the facts: an id or a folder.")]
Calibration = Annotated[Path | None, flag("The calibration.json of a run with labels.", show_default="the paper's")]

Out = Annotated[Path, output("Folder for the report, the results and the rows.")]
Images = Annotated[bool, output("Put pictures in the report.")]
Home = Annotated[Path | None, output("Folder for stored answers and images.", show_default="ASKANCE_HOME, or .askance")]

Device = Annotated[str, local("auto, cpu, cuda, cuda:N or mps.")]
Dtype = Annotated[str, local("float32, bfloat16 or float16.")]
Tiles = Annotated[bool, local("Cut images into tiles: finer, and slower.")]

Workers = Annotated[int | None, local("Run them in this many processes here. It needs the extra `dask`.")]
Scheduler = Annotated[str | None, local("Run them on the workers of this Dask scheduler.", metavar="ADDRESS")]

Readout = Annotated[str, hosted("auto reads log-probabilities where they are given; samples always samples.")]
Samples = Annotated[int, hosted("How often each order is asked of a model that is sampled.")]
MaxTokens = Annotated[int, hosted("The longest reply, hidden reasoning included.")]
Concurrency = Annotated[
    int | None, hosted("The most calls in flight.", show_default=f"{defaults.CONCURRENCY}; 1 for python: models")
]
Tries = Annotated[int, hosted("How often a failing call is tried in one run.")]

DryRun = Annotated[bool, money("Give the calls and the estimated cost, and spend nothing.", "--dry-run")]
Budget = Annotated[float | None, money("The most that this run may spend.", metavar="USD")]
MaxCalls = Annotated[int | None, money("The most calls that this run may make, retries included.")]
Prices = Annotated[
    list[str] | None, money("MODEL=IN/OUT in USD for a million tokens, or MODEL=USD for a call. Repeatable.")
]
Catalogue = Annotated[Path | None, money("A table of models and prices that adds to the built-in one.")]
