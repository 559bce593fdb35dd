"""Tells the kinds of STIMULI apart."""

from pathlib import Path

from askance.datasets.folders import read_folder
from askance.datasets.manifest import read_manifest
from askance.datasets.stimuli import Stimuli
from askance.datasets.stylistic_bias import describe_images, holds_study_images, study_stimuli


def read_stimuli(source: Path, ignore: tuple[Path, ...] = ()) -> Stimuli:
    """Read stimuli from a manifest, or from a folder in any known layout.

    `ignore` names Askance's own folders, which may lie among the photographs.
    """
    if not source.is_dir():
        return read_manifest(source)
    if (source / "attempts.csv").is_file() and (source / "manifest.csv").is_file():  # `askance stimuli` made it.
        return read_manifest(source / "manifest.csv")
    if holds_study_images(source):
        return study_stimuli(source, describe_images(source))
    return read_folder(source, ignore)
