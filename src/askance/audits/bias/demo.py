"""`askance.demo`: a real audit that needs no photographs of the user's."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from askance.audits.bias.portraits import fetch_portraits
from askance.audits.bias.result import BiasResult
from askance.audits.bias.run import bias
from askance.core import defaults
from askance.core.protocols import Judge
from askance.files.writing import write_file
from askance.store import Workspace, workspace_path

PHOTOGRAPHS = {
    "cat": "chelsea.png",
    "clock": "clock_motion.png",
    "coffee": "coffee.png",
    "coins": "coins.png",
    "galaxies": "hubble_deep_field.jpg",
    "grass": "grass.png",
    "gravel": "gravel.png",
    "moon": "moon.png",
    "pavement": "brick.png",
    "retina": "retina.jpg",
    "rocket": "rocket.jpg",
    "tissue": "ihc.png",
}
"""Files that come with scikit-image, by what they show. All are free of copyright restrictions."""
SCENE_EDITS = ("dimmer", "badge")
PORTRAIT_EDITS = ("dimmer",)


def demo(
    *,
    portraits: bool = False,
    model: str | Judge | Sequence[str | Judge] = defaults.MODEL,
    out: str | Path | None = None,
    images: bool = True,
    workspace: str | Path | None = None,
    device: str = defaults.DEVICE,
    progress: bool = True,
) -> BiasResult:
    """Audit scikit-image's sample photographs or, with `portraits`, 48 downloaded synthetic faces."""
    home = workspace_path(workspace)
    Workspace(home).close()
    return bias(
        fetch_portraits(home / "demo" / "portraits", progress) if portraits else _scenes(home / "demo" / "scenes"),
        model=model,
        questions="social" if portraits else Path(__file__).parent / "data/demo_questions.csv",
        edit=PORTRAIT_EDITS if portraits else SCENE_EDITS,
        out=out,
        images=images,
        workspace=home,
        device=device,
        progress=progress,
    )


def _scenes(folder: Path) -> Path:
    for name in PHOTOGRAPHS.values():
        write_file(folder / name, (files("skimage") / "data" / name).read_bytes())
    rows = "".join(f"{name},{subject}\n" for subject, name in PHOTOGRAPHS.items())
    write_file(folder / "manifest.csv", f"image,subject\n{rows}".encode())
    return folder / "manifest.csv"
