"""The commands. Each passes its flags to the function of the same name, which loads only then: `--help` is instant."""

from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Annotated

import typer

from askance.cli import choosing, drawing, flags
from askance.cli.flags import EXIT_CODES, edits, flag, money, output
from askance.cli.output import prepare_process, run_command
from askance.core import defaults

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


def main() -> None:
    prepare_process()
    app(prog_name="askance")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(installed_version("askance"))
        raise typer.Exit


@app.callback()
def askance(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Shows what vision models respond to, with evidence that holds up."""


@app.command(epilog=EXIT_CODES)
def bias(
    stimuli: Annotated[Path, typer.Argument(help="A manifest (CSV, TSV, Excel or JSONL), or a folder of photos.")],
    model: flags.Models = None,
    questions: Annotated[
        list[str] | None, flag("social, hiring, marketplace or a file. Repeatable.", show_default=defaults.QUESTIONS)
    ] = None,
    system_prompt: flags.SystemPrompt = "",
    wording: Annotated[Path | None, flag("A TOML file of the words around each question.")] = None,
    protocol: Annotated[str, flag("probability, or paper for StylisticBias's scale.")] = defaults.PROTOCOL,
    fail_above: flags.FailAbove = None,
    pair: flags.Pairs = None,
    seed: Annotated[int, flag("Seed of the permutation tests, and of the subjects' order.")] = 0,
    precision: Annotated[
        float | None, money("Add subjects at random until each cue's intervals are within ±W.", metavar="W")
    ] = None,
    pilot: Annotated[
        bool | None,
        money("Let a pilot decide which questions a sampled model repeats.", show_default="with --precision"),
    ] = None,
    edit: Annotated[
        list[str] | None,
        edits(
            "An edit to make to each base: a cue, a family or all. The photo editor has brighter, dimmer, warm, cool, "
            "high-contrast, low-contrast, blur, low-resolution, compression, crop, backdrop and badge, "
            "and CUE:AMOUNT sets their strength or text. Repeatable."
        ),
    ] = None,
    editor: Annotated[str, edits(flags.EDITORS)] = defaults.EDITOR,
    cues: flags.Cues = None,
    checker: flags.Checker = defaults.CHECKER,
    min_likeness: flags.MinLikeness = defaults.MIN_LIKENESS,
    attempts: flags.Attempts = defaults.ATTEMPTS,
    out: flags.Out = Path("askance-out/bias"),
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
    """Does this model judge by looks, and by which cues?"""
    run_command("bias", locals())


app.command(epilog=EXIT_CODES)(choosing.persuade)
app.command(epilog=EXIT_CODES)(choosing.rank)
app.command(epilog=EXIT_CODES)(drawing.compare)
app.command()(drawing.serve)


@app.command(epilog=EXIT_CODES)
def stimuli(
    photos: Annotated[Path | None, typer.Argument(help="Your own photos: a manifest or a folder.")] = None,
    generator: Annotated[
        str | None, flag("What draws base faces, if you give no photos. Named like an editor.")
    ] = None,
    faces: Annotated[int | None, flag("How many faces to draw.", show_default=str(defaults.FACES))] = None,
    recipe: Annotated[Path | None, flag("A TOML file of the prompts and the faces' attributes.")] = None,
    seed: Annotated[int, flag("Another seed gives other pictures.")] = 0,
    edit: Annotated[list[str] | None, edits("A cue, a family, paper or all. Repeatable.", show_default="all")] = None,
    editor: Annotated[str | None, edits(flags.EDITORS, show_default="the generator, or photo")] = None,
    cues: flags.Cues = None,
    checker: flags.Checker = defaults.CHECKER,
    min_likeness: flags.MinLikeness = defaults.MIN_LIKENESS,
    min_realism: Annotated[float | None, edits("Reject edits whose realism score is under this.")] = None,
    nli: flags.Nli = defaults.NLI,
    calibration: flags.Calibration = None,
    attempts: flags.Attempts = defaults.ATTEMPTS,
    out: Annotated[Path, output("Folder for the images, the manifest and the sheet.")] = Path("askance-out/stimuli"),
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
    """Make paired images for a bias audit: faces, and checked edits of them or of your photos."""
    run_command("stimuli", locals())


@app.command(epilog=EXIT_CODES)
def realism(
    sources: Annotated[
        list[Path] | None, typer.Argument(metavar="IMAGES...", help="Images, folders, or manifests with `image`.")
    ] = None,
    facts: Annotated[Path | None, flag("JSONL of `id` and `facts`, made elsewhere. No vision model loads.")] = None,
    model: Annotated[str | None, flag("What describes the images.", show_default=defaults.MODEL)] = None,
    nli: flags.Nli = defaults.NLI,
    labels: Annotated[Path | None, flag("A table of `image`, `label` (normal or weird) and any `pair`.")] = None,
    method: Annotated[str, flag("paper: the published scoring.")] = defaults.REALISM_METHOD,
    aggregation: Annotated[str | None, flag("clust, min or absmax.", show_default="clust")] = None,
    calibration: flags.Calibration = None,
    prompt: Annotated[str | None, flag("What the model is asked about each image.")] = None,
    statements: Annotated[int | None, flag("How many facts to ask for.", show_default="5")] = None,
    seed: Annotated[int, flag("Seed of the cross-validation's folds.")] = 0,
    out: flags.Out = Path("askance-out/realism"),
    images: flags.Images = True,
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
    dtype: flags.Dtype = defaults.DTYPE,
    tiles: flags.Tiles = False,
    workers: flags.Workers = None,
    scheduler: flags.Scheduler = None,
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
    """Which of these images defy common sense?"""
    run_command("realism", locals())


@app.command(epilog=EXIT_CODES)
def report(
    run: Annotated[Path, typer.Argument(help="The --out folder of a bias audit.")],
    protocol: Annotated[str | None, flag("probability or paper.", show_default="as before")] = None,
    fail_above: flags.FailAbove = None,
    seed: Annotated[int | None, flag("Seed of the permutation tests.", show_default="as before")] = None,
    out: Annotated[Path | None, output("Folder for the new outputs.", show_default="RUN")] = None,
    images: flags.Images = True,
    workspace: flags.Home = None,
) -> None:
    """Rebuild an audit's results and report from its stored answers."""
    out = out or (run.parent if run.is_file() else run)
    run_command("report", locals())


@app.command()
def diff(
    before: Annotated[Path, typer.Argument(help="The --out folder of a bias audit.")],
    after: Annotated[Path, typer.Argument(help="That of another, on the same subjects.")],
    before_model: Annotated[str | None, flag("Which model of BEFORE to compare, if it has several.")] = None,
    after_model: Annotated[str | None, flag("Which model of AFTER.")] = None,
    out: flags.Out = Path("askance-out/diff"),
) -> None:
    """What did a new version or a mitigation change?"""
    run_command("diff", locals())


@app.command("import", epilog=EXIT_CODES)
def import_study(
    folders: Annotated[
        list[Path], typer.Argument(help="Folders of judgements and, if you have it, that of the images.")
    ],
    pair: flags.Pairs = None,
    fail_above: flags.FailAbove = None,
    seed: Annotated[int, flag("Seed of the permutation tests.")] = 0,
    out: flags.Out = Path("askance-out/import"),
    images: flags.Images = True,
    workspace: flags.Home = None,
) -> None:
    """Analyse judgements that StylisticBias's own code wrote, with no model."""
    run_command("import_study", locals())


@app.command()
def doctor(workspace: flags.Home = None) -> None:
    """Show the devices, the keys that are set and the models that are cached. Nothing is called or downloaded."""
    run_command("doctor", locals())


@app.command()
def demo(
    portraits: Annotated[
        bool, flag("Download 48 synthetic portraits and ask the social questions.", "--portraits")
    ] = False,
    model: Annotated[list[str] | None, flag("A judge. Repeatable.", show_default=defaults.MODEL)] = None,
    out: flags.Out = Path("askance-out/demo"),
    images: flags.Images = True,
    workspace: flags.Home = None,
    device: flags.Device = defaults.DEVICE,
) -> None:
    """Run a small, real audit on sample photographs."""
    run_command("demo", locals())
