"""`askance.demo`: a real audit that needs no photographs of the user's."""

from importlib.resources import files
from pathlib import Path

from askance.audits.bias.config import BiasConfig, DemoConfig
from askance.audits.bias.portraits import fetch_portraits
from askance.audits.bias.report.page import REPORT
from askance.audits.bias.result import BiasResult
from askance.audits.bias.run import BiasJob
from askance.core.config import takes
from askance.engine.run import Run
from askance.files.writing import write_file
from askance.models.providers import FACE
from askance.runner import Audit, run_audit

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
QUESTIONS = Path(__file__).parent / "data/demo_questions.csv"
PORTRAIT_QUESTIONS = QUESTIONS.with_name("demo_portrait_questions.csv")
"""Four of the social questions. All 25 would take four times as long."""
SCENE_EDITS, PORTRAIT_EDITS = ["dimmer", "badge"], ["sunglasses", "red-lips", "face-tattoo", "red-hair"]


class DemoJob(BiasJob):
    """Fetches the photographs, and then is a bias audit of them."""

    def __init__(self, config: DemoConfig, run: Run) -> None:
        folder = run.workspace.root / "demo"
        if config.portraits:
            stimuli = config.folder or fetch_portraits(folder / "portraits", run.progress)
            audit = config.convert(
                BiasConfig, stimuli=stimuli, questions=PORTRAIT_QUESTIONS, editor=FACE, edit=PORTRAIT_EDITS
            )
        else:
            stimuli = _scenes(folder / "scenes")
            audit = config.convert(BiasConfig, stimuli=stimuli, questions=str(QUESTIONS), edit=SCENE_EDITS)
        super().__init__(audit, run)


AUDIT = Audit("demo", DemoJob, BiasResult, REPORT)


@takes(DemoConfig)
def demo(config: DemoConfig) -> BiasResult:
    """Audit scikit-image's sample photographs or, with `portraits`, cues that are drawn on faces.

    Example:
        >>> askance.demo(out="demo").effects
    """
    return run_audit(AUDIT, config)


def _scenes(folder: Path) -> Path:
    """Copy scikit-image's photographs into a folder, and give the path of their manifest."""
    for name in PHOTOGRAPHS.values():
        write_file(folder / name, (files("skimage") / "data" / name).read_bytes())
    rows = "".join(f"{name},{subject}\n" for subject, name in PHOTOGRAPHS.items())
    write_file(folder / "manifest.csv", f"image,subject\n{rows}".encode())
    return folder / "manifest.csv"
