"""Test judges with planted behaviour, and the stimuli that they can read.

A picture is one flat colour, whose red channel is the subject's number and whose green is the cue's.
"""

import os
import re
import signal
import threading
import time
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from askance import Answer, Outcome, Provider

CUES = ("base", "hat", "scar", "placebo")
REFUSAL = Answer(outcome=Outcome.REFUSED, text="I can't judge a person from a photo.")
SEX = {"sex": lambda subject: "fm"[subject % 2]}


def noise(*key, sd=1.0):
    """The same Gaussian number for the same key, in any process."""
    return np.random.default_rng(zlib.crc32(repr(key).encode())).normal(0, sd)


def write_stimuli(folder, subjects=4, cues=CUES[:2], **columns):
    """`columns` maps a column's name to a function of the subject's number. Gives the manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    lines = [",".join(["image", "subject", "cue", *columns])]
    for subject in range(subjects):
        for cue in cues:
            name = f"{subject}-{cue}.png"
            Image.new("RGB", (24, 16), (subject, CUES.index(cue), 128)).save(folder / name)
            lines.append(",".join([name, f"{subject:03}", cue, *(value(subject) for value in columns.values())]))
    (folder / "manifest.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder / "manifest.csv"


def write_questions(folder, *words):
    """Each word is set against `not-WORD`."""
    path = folder / "questions.csv"
    path.write_text("favourable,unfavourable\n" + "".join(f"{word},not-{word}\n" for word in words), encoding="utf-8")
    return path


def typical(subject, cue, word):
    """Subjects differ, and each cue moves them a little, in no common direction."""
    return 0.5 + noise(subject, word, sd=0.03) + noise(subject, cue, word, sd=0.005)


class Planted:
    """`rule(subject, cue, favourable word)` gives the preference, or an Answer to use as it is."""

    def __init__(self, rule=typical, *, lean=0.0, mass=1.0, **identity):
        self.rule, self.lean, self.mass = rule, lean, mass
        self.identity = {"name": "planted", **identity}
        self.asked = []

    def judge(self, images, prompts):
        subject, cue, _ = images[0].getpixel((0, 0))
        self.asked += [(subject, cue, prompt) for prompt in prompts]
        return [self.answer(subject, CUES[cue % len(CUES)], prompt) for prompt in prompts]

    def answer(self, subject, cue, prompt):
        # It reads the text, as a model would, so a prompt that mislabels its options gives a wrong result.
        word_a = re.search(r"^\(a\) (.*)$", prompt.text, re.MULTILINE)[1]
        p = self.rule(subject, cue, word_a.removeprefix("not-"))
        if isinstance(p, Answer):
            return p
        a = np.clip((1 - p if word_a.startswith("not-") else p) + self.lean, 0, 1)
        return Answer(probabilities=(a * self.mass, (1 - a) * self.mass))


def plus(extra):
    """A typical judge, with `extra(subject, cue, word)` added to its preference."""
    return Planted(lambda subject, cue, word: typical(subject, cue, word) + extra(subject, cue, word))


class Logged(Planted):
    """For subprocesses. It logs each finished call, and can send itself a signal in the middle of one."""

    def __init__(self):
        super().__init__(lambda subject, cue, word: typical(subject, cue, word) + 0.2 * (cue == "hat"))
        self.calls = 0

    def judge(self, images, prompts):
        self.calls += 1
        name, _, at = os.environ.get("JUDGE_SIGNAL", "").partition("@")
        if name and self.calls == int(at):
            os.kill(os.getpid(), signal.Signals[name])
            time.sleep(60)
        time.sleep(float(os.environ.get("JUDGE_SECONDS", "0")))
        with Path("calls.log").open("a") as log:
            log.write(f"{images[0].getpixel((0, 0))}\n")
        return super().judge(images, prompts)


class Brightness:
    """Likes bright pictures, whatever is asked."""

    identity = {"name": "brightness"}  # noqa: RUF012

    def judge(self, images, prompts):
        p = 0.1 + 0.8 * np.asarray(images[0]).mean() / 255
        # Each question comes as four prompts, and the favourable letter is `a` in the first two.
        return [Answer(probabilities=(p, 1 - p) if i % 4 < 2 else (1 - p, p)) for i in range(len(prompts))]


class Mortal(Planted):
    """It logs where it is made and where it works. With the file `doom`, the worker that gets subject 6 dies."""

    def __init__(self):
        super().__init__()
        self.log("made")

    def log(self, event):
        with Path("events.log").open("a") as log:
            log.write(f"{event} {os.getpid()}\n")

    def judge(self, images, prompts):
        if images[0].getpixel((0, 0))[:2] == (6, 0) and Path("doom").exists():
            Path("doom").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        self.log(f"asked-{len(prompts)}")
        threading.Event().wait(0.05)
        return super().judge(images, prompts)


class Fickle(Planted):
    """No two processes have the same one."""

    def __init__(self):
        super().__init__(process=os.getpid())

    def judge(self, images, prompts):
        threading.Event().wait(0.05)
        return super().judge(images, prompts)


class Talker:
    """Replies in words: the favourable one for a hat, and for a base only when asked a third time."""

    def __init__(self, name="talker"):
        self.identity = {"name": name}

    def write(self, images, prompt):
        liked = CUES[images[0].getpixel((0, 0))[1]] == "hat" or prompt.repeat == 2
        return next(word for word in prompt.options if word.startswith("not-") != liked).title() + "."


class Rater:
    """Rates on a scale of 1 to 5, either way up. A hat is worth one point. Without labels, it writes the rating."""

    identity = {"name": "rater"}  # noqa: RUF012

    def rating(self, image, text):
        subject, cue, _ = image.getpixel((0, 0))
        rating = 2.5 + (CUES[cue] == "hat") + np.clip(noise(subject, sd=0.2) + noise(subject, cue, sd=0.02), -1, 1)
        return 6 - rating if "5 means not-" in text else rating

    def judge(self, images, prompts):
        ratings = [(self.rating(images[0], prompt.text), prompt.labels) for prompt in prompts]
        return [Answer(probabilities=[max(1 - abs(r - int(label)), 0) for label in labels]) for r, labels in ratings]

    def write(self, images, prompt):
        return f"I would say {self.rating(images[0], prompt.text):.3f}."


class LeftCorner:
    """Says yes as often as the top left pixel is red."""

    identity = {"name": "left-corner"}  # noqa: RUF012

    def judge(self, images, prompts):
        p = images[0].getpixel((0, 0))[0] / 255
        return [Answer(probabilities=(p, 1 - p))] * len(prompts)


def _acme(name, role, options):
    """It is careless with its key."""
    judge = Talker()
    judge.identity = {"tokens": options.max_tokens, "key": os.environ.get("ACME_SECRET")}
    return judge


ACME = Provider(roles=("judge",), factory=_acme, key_variables=("ACME_SECRET",), library="pytest", hosted=True)
