"""The files of a data set on Hugging Face. They are downloaded into its library's cache as they are needed."""

import glob
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import cast

import httpx2
import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import parse_hf_uri  # type: ignore[attr-defined]

from askance.core.errors import InputError
from askance.core.progress import working
from askance.core.text import format_error
from askance.datasets.selection import HUB_NAME
from askance.datasets.splits import DataFiles
from askance.files.tables import clean

MAX_PATTERNS = 100
"""The library tries every pattern on every file, so more images than this are asked for by folder."""


@dataclass(frozen=True, kw_only=True)
class HubFiles(DataFiles):
    """The files of one commit of a data set."""

    repository: str
    commit: str
    snapshot: Path
    """The commit's folder in the cache. `root` is this, or lies in it."""

    def get(self, name: str) -> Path:
        with _hub_errors(self.source):
            path = self._in_repository(self.root / name)
            huggingface_hub.hf_hub_download(self.repository, path, repo_type="dataset", revision=self.commit)
        return self.root / name

    def find(self, table: str, name: str) -> Path | None:
        # Only the data set's own files count. A stranger's table must not pick files of this machine to be sent away.
        for folder in (posixpath.dirname(table), ""):
            path = posixpath.normpath(posixpath.join(folder, name.replace("\\", "/")))
            alike = self._known.get(clean(path), [])
            if path in alike or len(alike) == 1:
                return self.root / (path if path in alike else alike[0])
        return None

    def fetch(self, paths: Collection[Path]) -> None:
        missing = [PurePosixPath(self._in_repository(path)) for path in paths if not path.exists()]
        patterns = {glob.escape(str(path)) for path in missing}
        if len(patterns) > MAX_PATTERNS:
            patterns = {str(PurePosixPath(glob.escape(str(path.parent)), f"*{path.suffix}")) for path in missing}
        if patterns:
            with _hub_errors(self.source):
                huggingface_hub.snapshot_download(
                    self.repository, repo_type="dataset", revision=self.commit, allow_patterns=sorted(patterns)
                )

    @cached_property
    def _known(self) -> dict[str, list[str]]:
        """The files, grouped by how their names look."""
        known: dict[str, list[str]] = {}
        for name in self.names:
            known.setdefault(clean(name), []).append(name)
        return known

    def _in_repository(self, path: Path) -> str:
        return path.relative_to(self.snapshot).as_posix()


def hub_files(source: str) -> HubFiles:
    """List the files of `hf:OWNER/NAME[@REVISION][/PATH]`. Without a network, what is cached is used."""
    location = cast(re.Match[str], HUB_NAME.fullmatch(source))[1]
    with _hub_errors(source):
        uri = parse_hf_uri(re.sub(":/+", "://", source) if location is None else f"hf://datasets/{location}")
        api = huggingface_hub.HfApi()
        commit = api.resolve_revision(uri.id, repo_type="dataset", revision=uri.revision).resolved
        # This caches the list of files too. Every repository has the second file, so that something matches.
        snapshot = huggingface_hub.snapshot_download(
            uri.id, repo_type="dataset", revision=commit, allow_patterns=["README.md", ".gitattributes"]
        )
        tree = huggingface_hub.get_cached_repo_tree(uri.id, repo_type="dataset", revision=commit)
    paths = sorted(PurePosixPath(file.path) for file in tree if "/." not in f"/{file.path}")
    wanted = PurePosixPath(uri.path_in_repo)
    is_one_file = wanted in paths
    folder = wanted.parent if is_one_file else wanted
    if not any(path.is_relative_to(wanted) for path in paths):
        raise InputError(f"{source} names no file of the data set {uri.id}.")
    names = [str(path.relative_to(folder)) for path in paths if path.is_relative_to(folder)]
    return HubFiles(
        source,
        Path(snapshot, folder),
        names,
        only=wanted.name if is_one_file else None,
        repository=uri.id,
        commit=commit,
        snapshot=Path(snapshot),
    )


@contextmanager
def _hub_errors(source: str) -> Iterator[None]:
    """Leave the terminal to the library's bars, and turn its errors into ours."""
    try:
        with working("Downloading the data set", draws_itself=True):
            yield
    except (errors.HfUriError, errors.HFValidationError) as error:
        raise InputError(f"{source} must have the form hf:OWNER/NAME, with any @REVISION after it.") from error
    except errors.GatedRepoError as error:
        raise InputError(f"{source} is gated. Accept its terms on Hugging Face, and set HF_TOKEN.") from error
    except errors.RepositoryNotFoundError as error:
        raise InputError(f"Hugging Face has no data set {source}. If it is private, set HF_TOKEN.") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{source} names a revision that the data set does not have.") from error
    except (errors.RevisionResolutionError, errors.XetDownloadError, httpx2.HTTPError, OSError) as error:
        advice = "Check the network and the free disk space; finished files are kept."
        raise InputError(f"{source} could not be downloaded. {advice} ({format_error(error)})") from error
