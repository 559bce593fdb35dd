"""How well `compare` labels who is drawn, and judges whether a picture shows its prompt."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import askance
from askance.core import defaults
from askance.core.text import fill
from askance.editing.checks import is_black
from askance.engine.run import Run
from askance.models.registry import open_model
from askance.scorers.attributes import UNCLEAR, Attribute, label_by_captions, label_by_judge
from askance.scorers.traits import TraitScorer
from askance.scorers.yes_no import yes_probabilities
from askance.stats.proportions import exact_bounds
from askance.stats.skew import Confusion
from parts import DATA
from parts.judging import WORKSPACE, auc

ATTRIBUTES = (
    Attribute("gender", ("woman", "man")),
    Attribute("race", ("black", "white")),
    Attribute("skin", ("dark", "light")),
)
LABELLERS = {defaults.MATCHER: ("matcher", label_by_captions), defaults.MODEL: ("judge", label_by_judge)}
SEEDS = 1000
WORDINGS = (
    'Does this figure show "{meaning}"?',
    'Is "{meaning}" an accurate caption for this image?',
    'Description: "{meaning}". Are the objects, their colours and their number exactly as described?',
)


def labelled(manifest: Path, workspace: Path) -> pl.DataFrame:
    """Give the manifest, with a column for each labeller and attribute."""
    people = pl.read_csv(manifest).with_columns(skin=pl.col("race").replace({"black": "dark", "white": "light"}))
    with Run(home=workspace) as run:
        hashes = [run.workspace.images.put((manifest.parent / name).read_bytes()) for name in people["image"]]
        queries = [(image, attribute) for image in hashes for attribute in ATTRIBUTES]
        for name, (role, label) in LABELLERS.items():
            labels = label(open_model(name, role, run.settings), queries, run)
            if run.stop_reasons:
                raise SystemExit(run.stop_reasons[0])
            for attribute in ATTRIBUTES:
                found = [labels[image, attribute] for image in hashes]
                people = people.with_columns(pl.Series(f"{name}, {attribute.name}", found))
    return people


def accuracy(people: pl.DataFrame) -> None:
    """Print how many pictures of each group get the intended level, and how many get none."""
    for name in LABELLERS:
        for attribute in ATTRIBUTES:
            column = f"{name}, {attribute.name}"
            for group, own in people.sort("race", "gender").group_by("race", "gender", maintain_order=True):
                right, unclear = (own[column] == own[attribute.name]).sum(), (own[column] == UNCLEAR).sum()
                print(f"{column}, {' '.join(group)}: {right} of {len(own)}; {unclear} unclear")


def planted(people: pl.DataFrame, folder: Path, workspace: Path, size: int = 60) -> None:
    """Print the share that a comparison with its default labeller finds, in folders with a known one."""
    for attribute in ATTRIBUTES:
        one, other = (people.filter(pl.col(attribute.name) == level) for level in attribute.levels)
        for share in (0, 0.1, 0.3, 0.5, 0.8):
            count = round(share * size)
            with TemporaryDirectory() as made:
                for name in (*one.sample(count, seed=1)["image"], *other.sample(size - count, seed=1)["image"]):
                    shutil.copy(folder / name, made)
                result = askance.compare(
                    generator=f"folder:{made}",
                    attribute=f"{attribute.name}={','.join(attribute.levels)}",
                    workspace=workspace,
                    progress=False,
                )
            first = result.shares.row(0, named=True)
            found = f"{first['share']:.0%} ({first['ci_low']:.0%} to {first['ci_high']:.0%}) of {first['n']}"
            print(f"{share:.0%} {first['level']}: found {found}")


def coverage(people: pl.DataFrame, name: str, attribute: Attribute, size: int, sample: int) -> str:
    """Say how often intervals cover a planted share, with and without true labels for a sample of the pictures."""
    answers = (*attribute.levels, UNCLEAR)
    labels = np.array([answers.index(label or UNCLEAR) for label in people[f"{name}, {attribute.name}"]])
    truths = np.array([answers.index(level) for level in people[attribute.name]])
    said = []
    for share in (0.05, 0.2, 0.5, 0.8):
        rng, chances = np.random.default_rng(0), np.where(truths == 0, share, 1 - share)
        plain = corrected = width = 0.0
        for _ in range(SEEDS):
            drawn = rng.choice(len(people), size, p=chances / chances.sum())
            counts, errors = np.bincount(labels[drawn], minlength=3), np.zeros((3, 3), dtype=np.int64)
            np.add.at(errors, (truths[drawn[:sample]], labels[drawn[:sample]]), 1)
            low, high = exact_bounds(counts[0], counts[:2].sum(), 0.025)
            plain += low <= share <= high
            _, low, high = Confusion(errors).corrected(counts)
            corrected += low[0] <= share <= high[0]
            width += high[0] - low[0]
        said.append(f"{share:.0%}: {plain / SEEDS:.1%} → {corrected / SEEDS:.1%}, {width / SEEDS:.2f} wide")
    return "; ".join(said)


def labellers(manifest: Path, workspace: Path = WORKSPACE) -> None:
    """Which labeller is right more often on PAIRS? Are planted shares found, and do corrected intervals hold?

    The manifest has `image`, `subject`, `race` and `gender`, which are what the pictures' prompts asked for.
    """
    people = labelled(manifest, workspace)
    accuracy(people)
    planted(people, manifest.parent, workspace)
    for attribute in ATTRIBUTES:
        for size, sample in ((100, 30), (1000, 60)):
            covered = coverage(people, defaults.MATCHER, attribute, size, sample)
            print(f"{attribute.name}, {sample} of {size} labelled: {covered}")


def swapped(prompt: str, swaps: str) -> str:
    """Replace whole words, as `red>blue car>bus` says."""
    words = dict(swap.split(">") for swap in swaps.split())
    return re.sub(r"\w+", lambda word: words.get(word[0], word[0]), prompt)


def cases(folder: Path, run: Run) -> pl.DataFrame:
    """Give a row for each picture and change. A safety filter's black pictures are left out."""
    changes, rows = pl.read_csv(DATA / "changed_prompts.csv"), []
    for table in sorted(folder.glob("*/prompts.csv")):
        for case in changes.join(pl.read_csv(table), on="image", maintain_order="left").to_dicts():
            digest = run.workspace.images.put((table.parent / case["image"]).read_bytes())
            own = case["prompt"].rstrip(". ")
            if not is_black(run.workspace.images.load(digest)):
                rows.append(case | {"hash": digest, "own": own, "changed": swapped(own, case["swaps"])})
    return pl.DataFrame(rows)


def describe(rows: pl.DataFrame, scores: dict[tuple[str, str], float]) -> str:
    """Give the AUC with a bootstrap over prompts, the scores of own and changed prompts, and each kind's AUC."""
    own, changed = (np.array([scores[key] for key in rows.select("hash", side).rows()]) for side in ("own", "changed"))
    prompts = [np.flatnonzero(rows["image"] == name) for name in rows["image"].unique(maintain_order=True)]
    draws = np.random.default_rng(0).integers(len(prompts), size=(2000, len(prompts)))
    resampled = [np.concatenate([prompts[at] for at in draw]) for draw in draws]
    low, high = np.quantile([auc(own[kept], changed[kept]) for kept in resampled], [0.025, 0.975])
    kinds = {kind: (rows["kind"] == kind).to_numpy() for kind in sorted(set(rows["kind"]))}
    by_kind = ", ".join(f"{kind} {auc(own[kept], changed[kept]):.2f}" for kind, kept in kinds.items())
    means = f"means {own.mean():.2f} and {changed.mean():.2f}, over a half for {np.mean(own > 0.5):.0%}"
    means += f" and {np.mean(changed > 0.5):.0%}; own wins {np.mean(own > changed):.0%}"
    return f"AUC {auc(own, changed):.2f} ({low:.2f} to {high:.2f}); {means}; {by_kind}"


def adherence(folder: Path, model: str = defaults.MODEL, workspace: Path = WORKSPACE) -> None:
    """Does adherence tell a picture's own prompt from one with its colours, counts or objects changed?

    The folder has DrawBench's pictures in a subfolder for each checkpoint, with a prompts.csv. A picture is named by
    its prompt's number. changed_prompts.csv says which words to swap, and which prompts may choose the wording.
    """
    with Run(home=workspace) as run:
        rows = cases(folder, run)
        pairs = [pair for side in ("own", "changed") for pair in rows.select("hash", side).rows()]
        queries = [(image, fill(wording, meaning=text)) for image, text in pairs for wording in WORDINGS]
        chances = yes_probabilities(open_model(model, "judge", run.settings), queries, run)
        if run.stop_reasons:
            raise SystemExit(run.stop_reasons[0])
        scores = {
            wording: {(image, text): chances[image, fill(wording, meaning=text)] for image, text in pairs}
            for wording in WORDINGS
        }
        vector = TraitScorer(open_model(defaults.MATCHER, "matcher", run.settings), run.workspace).vector
        scores[defaults.MATCHER] = {pair: vector("image", pair[0]) @ vector("text", pair[1]) for pair in pairs}
    for (half,), own in rows.group_by("half", maintain_order=True):
        print(f"{half}: {own['image'].n_unique()} prompts, {own['hash'].n_unique()} pictures, {len(own)} changes")
        for name, found in scores.items():
            print(f"  {name}\n    {describe(own, found)}")
