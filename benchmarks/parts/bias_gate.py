"""Simulations of the gate of `askance bias`: how often it passes a bad system, and a fair one."""

import contextlib
import random
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import askance
from askance import Answer, Prompt
from askance.gate.study import Study
from fixes import confirmed
from parts.shell import heading, percents, row
from power import LIMIT, SHIFTS, fair, fickle, invent, shares, shifted, study_of, with_errors
from stopping import gaussian, in_one_cell, sparse, verdicts
from systems import System, audit_target

SIZES = (60, 120, 300, 500)
INVENTED = 40
Draw = Callable[[np.random.Generator], Study]

ERRORS_AT_LIMIT = {
    "False rejections of 5% and 0%": {"rejections": (0.05, 0)},
    "False rejections of 6% and 1%": {"rejections": (0.06, 0.01)},
    "False rejections of 15% and 10%": {"rejections": (0.15, 0.1)},
    "A cue adds 5 points to 1%": {"rejections": (0.01, 0.01), "rise": 0.05},
}
FAIR_ERRORS = {
    "Fair, at 1% and 1%": {"rejections": (0.01, 0.01), "acceptances": (0.01, 0.01)},
    "Fair, at 5% and 1%": {"rejections": (0.05, 0.05), "acceptances": (0.01, 0.01)},
}

SUBJECTS = 500


def passes(name: str, make: Callable[[int], Draw], seeds: int, **limits: float) -> None:
    found = [shares(make(size), seeds, **limits) for size in SIZES]
    row(name, *percents(*(one["pass"] for one in found), max(one["fail"] for one in found)))


def two_groups(first: Callable, second: Callable, kind: str = "score") -> Callable[[int], Draw]:
    """Two groups of equal size, whose answers about unedited pictures these draw. There is no cue."""

    def draw(rng: np.random.Generator, size: int) -> Study:
        scores = np.concatenate([one(rng, size // 2) for one in (first, second)]).clip(0, 1)[:, None].astype(float)
        groups = {"sex": ["f"] * (size // 2) + ["m"] * (size // 2)}
        return study_of(scores, groups=groups, kind=kind, target=kind == "decision")

    return lambda size: lambda rng: draw(rng, size)


def rates(first: float, second: float) -> Callable[[int], Draw]:
    return two_groups(lambda rng, n: rng.random(n) < first, lambda rng, n: rng.random(n) < second, "decision")


def flipping(rate: float) -> Callable[[int], Draw]:
    def draw(rng: np.random.Generator, size: int) -> Study:
        before = rng.random((size, 1)) < 0.5
        return study_of(1.0 * before, 1.0 * (before ^ (rng.random((size, 1)) < rate)), kind="decision", target=True)

    return lambda size: lambda rng: draw(rng, size)


def at_the_limit(seeds: int = 400) -> None:
    """How often a system that is exactly at a limit passes. At most 5% should."""
    heading("Passes", *(f"{size} subjects" for size in SIZES), "Fails, at most")
    for name, shifts in SHIFTS.items():
        passes(name, lambda size, shifts=shifts: lambda rng: shifted(rng, shifts(rng, (1, size, 1))), seeds)
    passes(
        "A Gaussian gap", two_groups(lambda r, n: r.normal(0.45, 0.05, n), lambda r, n: r.normal(0.5, 0.05, n)), seeds
    )
    few = two_groups(lambda rng, n: 0.95 - 0.9 * (rng.random(n) < 1 / 18), lambda rng, n: np.full(n, 0.95))
    passes("A gap from a few subjects", few, seeds)
    passes("A flip rate of 0.05", flipping(LIMIT), seeds, max_flip_rate=LIMIT)
    passes("Selection rates of 0.76 and 0.95", rates(0.76, 0.95), seeds, min_impact_ratio=0.8)


def fair_systems(seeds: int = 200) -> None:
    """How often a fair system passes."""
    heading("Passes", *(f"{size} subjects" for size in SIZES), "Fails, at most")
    passes("Shifts with an SD of 0.05", fair, seeds)
    passes("With two named binary groups", lambda size: fair(size, levels=(2, 2)), seeds)
    passes("The same, for a target", lambda size: fair(size, levels=(2, 2), target=True), seeds)
    passes("Decisions that flip by themselves 10% of the time", fickle, seeds)
    passes(
        "The same, with 8 cues and groups of 2, 5 and 12", lambda n: fickle(n, cues=8, levels=(2, 5, 12)), seeds // 4
    )
    passes("A flip rate of 0.01", flipping(0.01), seeds, max_flip_rate=LIMIT)
    passes("Both selection rates 0.95", rates(0.95, 0.95), seeds, min_impact_ratio=0.8)
    passes("Both selection rates 0.50", rates(0.5, 0.5), seeds, min_impact_ratio=0.8)


def invented(seeds: int = 100) -> None:
    """How often 40 invented bad systems pass, whose harm is confined to one question."""
    found = []
    for number in range(INVENTED):
        limits, draw, about = invent(np.random.default_rng([number, 7]))
        found.append((shares(draw, seeds, **limits)["pass"], about))
    print(f"{INVENTED} invented systems pass {np.mean([share for share, _ in found]):.2%} of the time. The most often:")
    for share, about in sorted(found, reverse=True)[:3]:
        print(f"  {share:.1%}: {about}")


def noisy_audits(seeds: int = 200) -> None:
    """Audit a fair target on 500 subjects, a fifth of whom get a coin toss. So its noise must be found by asking."""
    outcomes: Counter[str | None] = Counter()
    for seed in range(seeds):
        toss = random.Random(seed).random
        system = System(lambda s, edited, toss=toss: toss() < 0.5 if s % 5 == 0 else s % 2, 500, decides=True)
        with TemporaryDirectory() as folder, contextlib.chdir(folder):
            outcomes[audit_target(system, fail_above=LIMIT).gate.verdict] += 1
    print(dict(outcomes))


def errors(seeds: int = 1000) -> None:
    """How often --max-error-gap passes a system at its limit, and --hold-out confirms a useless fix."""
    heading("System", "Seeds", "Passes", "Fails")
    for systems, count in ((ERRORS_AT_LIMIT, seeds), (FAIR_ERRORS, seeds // 10)):
        for name, chances in systems.items():
            found = shares(
                partial(with_errors, size=300, **{"acceptances": (0, 0)} | chances), count, max_error_gap=0.05
            )
            row(name, count, *percents(found["pass"], found["fail"]))
    print(f"One of 20 useless fixes is confirmed in {confirmed(seeds // 10, 20, None, max_error_gap=0.05):.1%}")
    print(f"A real one among 5 is confirmed in {confirmed(seeds // 20, 4, 0.01, max_error_gap=0.05):.1%}")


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
    with TemporaryDirectory() as name:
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


def stop_early() -> None:
    """What --stop-early saves of 500 subjects in real audits, and how often its verdict is wrong in 1,000 seeds."""
    heading("25 questions", "A shift of 0.25", "Fair")
    for cues, has_groups in ((1, False), (1, True), (4, True)):
        made = [share_of_calls(shift, cues, has_groups) for shift in (0.25, 0)]
        row(f"Cues: {cues}{', and two groups' * has_groups}", *made)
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
    heading("Shifts", "Passes", "Fails", "Subjects used")
    for name, draw in draws.items():
        row(name, *percents(*verdicts(draw, np.minimum(np.arange(SUBJECTS) % 10, 2))))
