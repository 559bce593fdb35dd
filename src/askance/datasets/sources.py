"""Tells the kinds of STIMULI apart."""

from pathlib import Path

from askance.datasets.folders import read_folder
from askance.datasets.manifest import read_manifest
from askance.datasets.stimuli import Stimuli
from askance.datasets.stylistic_bias import describe_images, holds_study_images, study_stimuli


def read_stimuli(source: Path, ignore: tuple[Path, ...] = ()) -> Stimuli:
    """`ignore` names Askance's own folders, which may lie among the photographs."""
    if not source.is_dir():
        return read_manifest(source)
    if is_made_by_askance(source):
        return read_manifest(source / "manifest.csv")
    if holds_study_images(source):
        return study_stimuli(source, describe_images(source))
    return read_folder(source, ignore)


def is_made_by_askance(folder: Path) -> bool:
    return (folder / "attempts.csv").is_file() and (folder / "manifest.csv").is_file()
