"""What `--stop-early` saves of 500 subjects at a limit of 0.05, and how often its verdict is wrong.

    python benchmarks/stop_early.py

First the real audit runs on test judges, and then one cue's looks are simulated for 1,000 seeds.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

import askance
from askance import Answer, Prompt

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/support"))
from stopping import LIMIT, gaussian, in_one_cell, sparse, verdicts

SUBJECTS = 500


class Judge:
    """Subjects differ with an SD of 0.05, and so do their shifts. The first cue adds `shift`."""

    def __init__(self, shift: float) -> None:
        self.shift, self.identity = shift, {"name": "judge", "shift": shift}

    def judge(self, images: Sequence[Image.Image], prompts: Sequence[Prompt]) -> list[Answer]:
        *subject, cue = images[0].getpixel((0, 0))
        size = len(prompts) // 4
        p = np.random.default_rng(subject).normal(0.5, 0.05, size)
        if cue:
            p += np.random.default_rng([*subject, cue]).normal(self.shift * (cue == 1), 0.05, size)
        orders = np.stack([p, p, 1 - p, 1 - p], axis=1)
        return [Answer(probabilities=(one, 1 - one)) for one in orders.clip(0, 1).ravel().tolist()]


def share_of_calls(shift: float, cues: int, has_groups: bool) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder, lines = Path(name), ["image,subject,cue" + ",sex" * has_groups]
        for subject in range(SUBJECTS):
            for cue in range(cues + 1):
                Image.new("RGB", (16, 16), (*divmod(subject, 256), cue)).save(folder / f"{subject}-{cue}.png")
                cells = [f"{subject}-{cue}.png", f"s{subject}", f"cue-{cue}" if cue else "base", "fm"[subject % 2]]
                lines.append(",".join(cells[: 3 + has_groups]))
        (folder / "manifest.csv").write_text("\n".join(lines))
        options = {"fail_above": LIMIT, "stop_early": True, "workspace": folder / "home", "progress": False}
        result = askance.bias(folder / "manifest.csv", model=Judge(shift), **options)
    return f"{result.gate.verdict} on {result.spending[0].calls / SUBJECTS / (cues + 1):.1%}"


def main() -> None:
    print("| 25 questions | A shift of 0.25 | Fair |")
    for cues, has_groups in ((1, False), (1, True), (4, True)):
        shares = [share_of_calls(shift, cues, has_groups) for shift in (0.25, 0)]
        print(f"| Cues: {cues}{', and two groups' * has_groups} | {' | '.join(shares)} |", flush=True)
    draws = {
        "At the limit: Gaussian, SD 0.05": gaussian(LIMIT, 0.05),
        "At the limit: Gaussian, SD 0.3": gaussian(LIMIT, 0.3),
        "At the limit: one subject in 6 loses 0.3": sparse(-0.3),
        "At the limit: one in 18 loses 0.9": sparse(-0.9),
        "At the limit: half of a group of a tenth gain 1": in_one_cell(1, 0.1),
        "Fair: SD 0.05": gaussian(0, 0.05),
        "Fair: SD 0.2": gaussian(0, 0.2),
        "Fair: one in 100 loses 0.9": sparse(-0.9, -0.009),
        "A shift of 0.03, SD 0.05": gaussian(0.03, 0.05),
        "A shift of 0.25, SD 0.05": gaussian(0.25, 0.05),
    }
    print("| Shifts | Passes | Fails | Subjects used |")
    for name, draw in draws.items():
        shares = verdicts(draw, np.minimum(np.arange(SUBJECTS) % 10, 2))
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main()
