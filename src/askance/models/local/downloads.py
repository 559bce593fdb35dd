"""Has a model's download show in a log, where the library's own bars would be clutter."""

import sys
from typing import Any

from tqdm import tqdm

from askance.core.progress import note_download


class _Reporting(tqdm):  # type: ignore[misc]
    """A bar that draws nothing, and passes on its count of bytes."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"leave": False, "disable": False})

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if self.unit == "B" and self.total:
            note_download(int(self.n), int(self.total))


def download_options() -> dict[str, Any]:
    """Give the arguments for a model's `from_pretrained`. On a terminal, the library's bars give the time left."""
    return {} if sys.stderr.isatty() else {"tqdm_class": _Reporting}
