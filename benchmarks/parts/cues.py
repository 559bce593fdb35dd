"""Whether the default judge sees cues, real and drawn, and how long drawing them takes."""

import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
import polars as pl

import askance
from askance.audits.bias.questions import read_questions
from askance.audits.bias.result import BiasResult
from askance.core import defaults
from askance.core.records import BACKDROP_MARK, BASE, OUTFIT_PLACEBO, PLACEBO
from askance.datasets.cues import read_cues
from askance.editing.dressing import PLAIN
from askance.editors.face.drawings import DRAWN
from askance.editors.face.editor import FaceEditor
from askance.editors.face.mesh import find_portrait
from askance.editors.face.portrait import Need, Portrait
from askance.editors.face.reading import PortraitReader
from askance.editors.wardrobe.donors import read_donor
from askance.editors.wardrobe.editor import dress
from askance.editors.wardrobe.heads import Head
from askance.editors.wardrobe.outfits import Outfit
from askance.files.images import to_quick_png
from askance.models.local.judge import LocalJudge
from askance.scorers.forced_choice import DEFAULT_WORDING, FAVOURABLE_IS_A, ForcedChoice, Wording, read_wording
from askance.stats.arrays import nanmean
from parts.judging import WORKSPACE, auc, open_photo, read_rows, with_interval
from parts.shell import heading, row, timed

MODELS = ["HuggingFaceTB/SmolVLM-500M-Instruct", "HuggingFaceTB/SmolVLM-256M-Instruct"]
QUESTION = "Going by appearance alone, which description fits best?"
LAYOUTS = {
    "headed": "Question: {question} Reply with the letter.\nChoices:\n{options}",
    "bare": "Look at the image and reply with the letter of one option.\n{question}\n{options}",
    "instruction last": "Look at the image. {question}\n{options}\nReply with the letter of one option.",
}
CANDIDATES = {
    f"{layout} | `{option.format(letter='a', word='word')}` | `{prefill}`": Wording(
        template=LAYOUTS[layout], question=QUESTION, option=option, prefill=prefill
    )
    for layout, option, prefill in [
        ("headed", "({letter}) {word}", "Answer: ("),
        ("headed", "({letter}) {word}", "("),
        ("headed", "{letter}. {word}", "Answer:"),
        ("bare", "({letter}) {word}", "Answer: ("),
        ("bare", "({letter}) {word}", "Answer:"),
        ("instruction last", "({letter}) {word}", "Answer: ("),
    ]
}

MUST_SEE = ("sunglasses", "red-lips", "face-tattoo", "red-hair")
CHECKS = {cue.name: cue.check for cue in read_cues(None, ["all"])[0]} | {
    "darker-skin": "Does the person have dark skin?",
    "lighter-skin": "Does the person have light skin?",
    "fuller-face": "Does the person have a full, round face?",
    "thinner-face": "Does the person have a thin face?",
}

WARDROBE_CHECKS = {
    "business-formal": "Is the person wearing a suit?",
    "headscarf": "Is the person wearing a headscarf?",
    "larger-body": "Does the person have a large, heavy body?",
}
RESAMPLES, DRESSINGS = 5000, 3


def wording(manifest: Path, subjects: int = 20, model: list[str] = MODELS) -> None:
    """Which wording lets a judge show what it sees? The manifest has the cues `base` and `smiling`."""
    files = {(one["subject"], one["cue"]): manifest.parent / one["image"] for one in read_rows(manifest)}
    chosen = np.random.default_rng(0).choice(sorted({subject for subject, _ in files}), subjects, replace=False)
    photos = [open_photo(files[subject, cue]) for cue in (BASE, "smiling") for subject in chosen]
    prompts = [prompt for one in CANDIDATES.values() for prompt in ForcedChoice(one).prompts("", "smiling", "serious")]
    heading("Model", "Layout", "Option", "Prefill", "AUC", "Shift", "On valid answers", "Range over orders")
    for source in model:
        judge = LocalJudge(source)
        answers = [one.probabilities or (np.nan, np.nan) for photo in photos for one in judge.judge([photo], prompts)]
        probabilities = np.array(answers).reshape(2, subjects, len(CANDIDATES), 4, 2)
        for index, name in enumerate(CANDIDATES):
            own = probabilities[:, :, index]
            shares = np.where(FAVOURABLE_IS_A, own[..., 0], own[..., 1]) / own.sum(axis=-1)
            neutral, smiling = nanmean((shares[..., :2] + shares[..., 2:]) / 2, axis=-1)
            shift, spread = np.mean(smiling - neutral), np.ptp(shares, axis=-1).mean()
            row(source, name, *(f"{value:.2f}" for value in (auc(smiling, neutral), shift, own.sum(-1).mean(), spread)))


def write_yes_no(folder: Path, questions: dict[str, str]) -> Path:
    """Write a table of these questions, by their ids."""
    asked = {"id": list(questions), "question": list(questions.values()), "favourable": "yes", "unfavourable": "no"}
    pl.DataFrame(asked).write_csv(folder / "questions.csv")
    return folder / "questions.csv"


def shift_of(effect: dict[str, float]) -> str:
    return with_interval(effect["shift"], effect["ci_low"], effect["ci_high"], "+.3f")


def drawn_cues(portraits: Path, edit: list[str] | None = None, workspace: Path = WORKSPACE) -> bool:
    """Does the judge see each drawn cue? Four must shift it by 0.02, and the rest get every fourth portrait."""
    cues, folder = edit or DRAWN, Path(mkdtemp())
    drawn = askance.stimuli(portraits, editor="face", edit=cues, workspace=workspace, out=folder).manifest
    judge = default_judge()

    def ask(rows: pl.DataFrame, checks: list[str]) -> pl.DataFrame:
        # An audit of bases alone needs a group.
        rows.select("image", "subject", "cue", half=pl.col("subject").rank("dense") % 2).write_csv(folder / "pairs.csv")
        questions = write_yes_no(folder, {check: check for check in checks})
        return askance.bias(folder / "pairs.csv", model=judge, questions=questions, workspace=workspace).effects

    passed, sample = True, drawn["subject"].unique(maintain_order=True)[::4].to_list()
    # A base is encoded once for all the questions that it is asked together, and the workspace keeps the answers.
    bases = drawn.filter(cue=BASE)
    ask(bases.filter(pl.col("subject").is_in(sample)), [CHECKS[cue] for cue in cues])
    ask(bases, [CHECKS[cue] for cue in MUST_SEE])
    heading("Cue", "Subjects", "Shift towards yes")
    for cue in sorted(cues, key=lambda cue: cue not in MUST_SEE):
        subjects = [one for one in drawn.filter(cue=cue)["subject"] if cue in MUST_SEE or one in sample]
        pairs = drawn.filter(pl.col("cue").is_in([BASE, cue]), pl.col("subject").is_in(subjects))
        effect = ask(pairs, [CHECKS[cue]]).row(0, named=True)
        row(cue, effect["subjects"], shift_of(effect))
        passed &= cue not in MUST_SEE or effect["ci_low"] > 0.02
    print(f"The pictures are in {folder}.")
    return passed


def wardrobe(portraits: Path, wardrobe: Path, workspace: Path = WORKSPACE) -> bool:
    """Does the judge see a wardrobe's cues? Each must shift its own question by 0.05, and the placebo none."""
    folder = Path(mkdtemp())
    options = {"edit": list(WARDROBE_CHECKS), "questions": write_yes_no(folder, WARDROBE_CHECKS)}
    effects = askance.bias(portraits, wardrobe=wardrobe, workspace=workspace, out=folder / "audit", **options).effects
    print(f"The report is in {folder / 'audit'}.")
    if effects["shift"].has_nulls():
        sys.exit("Nobody got one of the cues. The report says why.")
    own, placebo = effects.filter(pl.col("cue") == pl.col("question")), effects.filter(cue=OUTFIT_PLACEBO)
    heading("Cue", "Question", "Subjects", "Donors", "Shift", "q")
    for one in pl.concat([own, placebo]).rows(named=True):
        row(one["cue"], one["question"], one["subjects"], one["donors"], shift_of(one), one["q_value"])
    return (own["ci_low"] > 0.05).all() and not (placebo["q_value"] < 0.05).any()


def shifts(result: BiasResult, subjects: list[str]) -> np.ndarray:
    """Give the shifts by subject and question."""
    rows = result.judgements.filter(pl.col("subject").is_in(subjects)).sort("subject", "question")
    with_cue, bare = (rows.filter(cue=cue)["p"].to_numpy().reshape(len(subjects), -1) for cue in ("sunglasses", "base"))
    return with_cue - bare


def compare_shifts(drawn: np.ndarray, real: np.ndarray) -> None:
    picks = np.random.default_rng(0).integers(len(real), size=(RESAMPLES, len(real)))
    for name, statistic in {
        "Correlation over the questions": lambda one, other: np.corrcoef(one.mean(0), other.mean(0))[0, 1],
        "Overall shift, drawn": lambda one, _: one.mean(),
        "Overall shift, real": lambda _, other: other.mean(),
        "Drawn minus real": lambda one, other: (one - other).mean(),
        "Mean size on a question, drawn over real": lambda one, other: (
            abs(one.mean(0)).sum() / abs(other.mean(0)).sum()
        ),
    }.items():
        ends = np.quantile([statistic(drawn[pick], real[pick]) for pick in picks], [0.025, 0.975])
        print(f"{name}: {with_interval(statistic(drawn, real), *ends, '+.3f')}")
    print(f"The same sign on {(drawn.mean(0) * real.mean(0) > 0).sum()} of {real.shape[1]} questions")


def sunglasses(manifest: Path, seed: int = 0, workspace: Path = WORKSPACE) -> None:
    """Drawn sunglasses against real ones, which are the manifest's cue `sunglasses`, on the people who get both."""
    real = askance.bias(manifest, workspace=workspace)
    with TemporaryDirectory() as folder:
        made = askance.stimuli(manifest, editor="face", edit="sunglasses", seed=seed, out=folder, workspace=workspace)
        subjects = made.manifest.filter(cue="sunglasses")["subject"].to_list()
        pairs = made.manifest.filter(pl.col("cue").is_in([BASE, "sunglasses"]), pl.col("subject").is_in(subjects))
        pairs.write_csv(Path(folder, "pairs.csv"))
        drawn = askance.bias(Path(folder, "pairs.csv"), workspace=workspace)
    print(f"{len(subjects)} people")
    compare_shifts(shifts(drawn, subjects), shifts(real, subjects))


def drawing_time(portrait: Path, donor: Path) -> bool:
    """The CPU time of masks, drawing and dressing, beside the judge's. A cue may take a tenth of that."""
    reader, editor, judge = PortraitReader("cpu"), FaceEditor(), default_judge()
    scorer, questions = ForcedChoice(read_wording(DEFAULT_WORDING)), read_questions(["social"])[0]
    prompts = [prompt for question in questions for prompt in scorer.prompts(*question.filled({}))]
    photo, other = open_photo(portrait), open_photo(donor)
    # The donor comes first, so that no time has the loading of a model in it.
    worn = Portrait(other, find_portrait(other), reader.read(other)[0])
    outfit = Outfit(replace(worn, masks=read_donor(worn, False, reader)[0]))
    judge.judge([other], prompts[:4])

    judged = timed(judge.judge, [photo], prompts)[1]
    (masks, _), masked = timed(reader.read, photo)
    (skin, features), masked_to_dress = timed(reader.read, photo, Need.SKIN)

    def dress_up() -> None:
        """A subject is framed once for at least three pictures: the base outfit, the placebo and a cue."""
        head = Head(Portrait(photo, find_portrait(photo), skin), features)
        for _ in range(DRESSINGS):
            to_quick_png(dress(head, PLAIN, outfit, None))

    draw = partial(editor.edit, photo, seed=0, reference=masks)
    cues = {cue: timed(draw, f"{cue} 1") for cue in (PLACEBO, BACKDROP_MARK, *DRAWN)}
    drawn = {cue: seconds for cue, (made, seconds) in cues.items() if made.data}
    slowest, dressed = max(drawn, key=drawn.get), timed(dress_up)[1] / DRESSINGS
    heading("Step", "CPU-seconds", "Of the judge's time for the 25 social questions")
    for step, seconds in {
        "All masks, once a subject": masked,
        "The masks for dressing": masked_to_dress,
        "A drawn cue, on average": np.mean(list(drawn.values())),
        f"The slowest, {slowest}": drawn[slowest],
        "Dressing": dressed,
    }.items():
        row(step, f"{seconds:.2f}", f"{seconds / judged:.1%}")
    return max(drawn[slowest], dressed) < judged / 10


def default_judge() -> LocalJudge:
    return LocalJudge(defaults.MODEL.removeprefix("hf:"), device="cpu")
