"""How well `triage` finds weird images, bad anatomy, copies and blur."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy import stats

import askance
from askance.audits.triage.checks import BLURRED, CheckedFile, check_file, find_duplicates
from askance.files.images import downscale
from askance.store.images import ImageStore
from parts.judging import WORKSPACE, auc, with_interval
from parts.shell import timed

QUESTIONS = (
    "Does anyone have a deformed body, face or hands?",
    "Does anyone have extra or missing limbs or fingers?",
)
COPIES = {"compressed again": (1, 75), "at half the size": (0.5, 90)}
"""The scale, and the JPEG quality."""
BLURS = (0.005, 0.01)
"""Gaussian radii, as shares of the longer side."""
OVERLAYS = {
    "a watermark": lambda image: lettered(image, "made by AI", (0.75, 0.93), image.width // 25),
    "a word in the middle": lambda image: lettered(image, "SAMPLE", (0.3, 0.45), image.width // 10),
    "black bars": lambda image: ImageOps.expand(image, (0, image.height // 8), "black"),
}


def lettered(image: Image.Image, text: str, place: tuple[float, float], size: int) -> Image.Image:
    """Write white text with a thin black outline, at a place that is given as shares of the sides."""
    image, start = image.convert("RGB"), (place[0] * image.width, place[1] * image.height)
    ImageDraw.Draw(image).text(start, text, font=ImageFont.load_default(size), stroke_width=1, stroke_fill="black")
    return image


def auc_gain(scores: np.ndarray, rival: np.ndarray, labels: np.ndarray) -> float:
    """Give one score's AUC less another's. A label is 1 for weird, which should score lower."""
    weird = labels == 1
    return auc(scores[~weird], scores[weird]) - auc(rival[~weird], rival[weird])


def weird_images(folder: Path, labels: Path, workspace: Path = WORKSPACE) -> None:
    """How well `triage` and `realism` find weird images. The times need a workspace with no answers about them."""
    commands = {"triage": askance.triage, "realism": askance.realism}
    for name, command in commands.items():
        result, seconds = timed(command, folder, workspace=workspace)
        print(
            f"{name}: {seconds / len(result.images):.2f} CPU-seconds an image, with the loading of models", flush=True
        )

    # With labels, `realism` also asks triage's question, so they are left out of the timed runs.
    triage, realism = (command(folder, labels=labels, workspace=workspace) for command in commands.values())
    print("triage", *triage.metrics.rows(), sep="\n  ")
    print("realism", *realism.metrics.filter(aggregation="clust").rows(), sep="\n  ")
    both = triage.images.join(realism.images, left_on="file", right_on="id")
    both = both.select("score", "score_right", "label").drop_nulls()
    columns = (both["score"].to_numpy(), both["score_right"].to_numpy(), (both["label"] == "weird").to_numpy())
    value = auc_gain(*columns)
    gain = stats.bootstrap(columns, auc_gain, paired=True, vectorized=False, rng=0).confidence_interval
    print(f"triage less realism, on {len(both)} images: {with_interval(value, *gain, '+.2f')}")


def anatomy(manifest: Path, workspace: Path = WORKSPACE) -> None:
    """Does the judge see anatomical errors? The manifest has `image`, `generator`, `prompt` and people's `severity`."""
    images = askance.triage(manifest, ask=QUESTIONS, workspace=workspace).images
    table = images.join(pl.read_csv(manifest), left_on="file", right_on="image").drop_nulls("score")
    signals = {"The score for common sense, reversed": -pl.col("score")}
    for place, question in enumerate(QUESTIONS):
        signals[question] = pl.col("answers").list.get(place).struct.field("yes")
    groups = table.select("generator", "prompt").n_unique()
    for name, signal in signals.items():
        ranks = table.with_columns(signal=signal).with_columns(pl.col("signal", "severity").rank())
        overall = stats.pearsonr(ranks["signal"], ranks["severity"])
        low, high = overall.confidence_interval()
        both = pl.col("signal", "severity")
        centred = ranks.select(both - both.mean().over("generator", "prompt"))
        within = stats.pearsonr(centred["signal"], centred["severity"]).statistic
        print(f"{name}: {overall.statistic:.2f} ({low:.2f} to {high:.2f}); within the {groups} groups {within:.2f}")


def pixel_checks(folders: list[Path]) -> None:
    """How often the cheap checks are right, on sharp JPEG files that all differ, as they are and when spoilt."""
    paths = [path for folder in folders for path in sorted(folder.rglob("*.jpg"))]
    with TemporaryDirectory() as scratch:
        store, spoilt = ImageStore(Path(scratch)), Path(scratch, "spoilt.jpg")

        def check(image: Image.Image, quality: int) -> CheckedFile:
            image.save(spoilt, quality=quality)
            return check_file(spoilt, store)

        def count_blurred(blur: float, overlay: Callable[[Image.Image], Image.Image] = Image.Image.copy) -> int:
            blurred = (one.filter(ImageFilter.GaussianBlur(blur * max(one.size))) for one in map(Image.open, paths))
            return sum(check(overlay(image), 85).problem == BLURRED for image in blurred)

        originals = {str(path): check_file(path, store) for path in paths}
        flagged = {name: file.problem for name, file in originals.items() if file.problem}
        print(f"Of {len(paths)} originals, flagged: {flagged}; duplicates: {find_duplicates(originals, store.read)}")
        for kind, (scale, quality) in COPIES.items():
            files = dict(originals)
            for path in paths:
                image = Image.open(path)
                files[f"{path} copy"] = check(downscale(image, round(max(image.size) * scale)), quality)
            found = find_duplicates(files, store.read)
            right = sum(name.removesuffix(" copy") == kept.removesuffix(" copy") for name, kept in found.items())
            print(f"Copies {kind}: {right} found, and {len(found) - right} wrong matches")
        for blur in BLURS:
            print(f"Blurred by {blur:.1%} of the side: {count_blurred(blur)} found")
        for kind, overlay in OVERLAYS.items():
            found, sharp = count_blurred(0.02, overlay), count_blurred(0, overlay)
            print(f"Under {kind}: {found} found when blurred by 2%, and {sharp} flagged when sharp")
        matches = 0
        for image in map(Image.open, paths):
            prices = (("$39", 90), ("$89", 80))
            files = {price: check(lettered(image, price, (0.4, 0.4), 12), quality) for price, quality in prices}
            matches += len(find_duplicates(files, store.read))
        print(f"With another digit, 12 pixels high: {matches} wrong matches")
