"""Asks a hosted model through the engine alone, which takes a fraction of an audit's time."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from askance.core.records import Prompt
from askance.engine.asking import ask
from askance.engine.budget import Budget
from askance.engine.calls import Call
from askance.engine.run import Run
from askance.models.catalogue import read_catalogue
from askance.models.registry import Settings, open_model
from pictures import encoded


@dataclass
class Asked:
    answers: list
    identity: dict
    stopped: str
    usd: float | None
    spending: tuple = ()

    @property
    def outcomes(self):
        return [answer.outcome for answer in self.answers]

    @property
    def readouts(self):
        return {answer.readout for answer in self.answers}


def asked(model, images=1, prompts=1, price=(), budget=None, timeout=300, **options):
    """Puts `prompts` choices about each of `images` pictures, which the fake service sees as subjects' bases."""
    settings = Settings(catalogue=read_catalogue(None, [price] if price else []), timeout=timeout)
    choices = tuple(
        Prompt(text=f"Question {number}\n(a) kind\n(b) not-kind", labels=("a", "b"), options=("kind", "not-kind"))
        for number in range(prompts)
    )
    with Run(home=Path("workspace"), settings=settings, budget=Budget(budget), may_batch=True, **options) as run:
        opened = open_model(model, "judge", settings)
        opened.check_key()
        pictures = [Image.new("RGB", (8, 8), (subject, 0, 0)) for subject in range(images)]
        calls = [Call((run.workspace.images.put(encoded(picture)),), choices) for picture in pictures]
        source = ask(opened, calls, run)
        answers = [one for call in calls for repeats in source.answers(call, run.workspace) for one in repeats if one]
        usd = run.budget.spending[0].usd if run.budget.spending else 0
        return Asked(answers, dict(source.identity), " ".join(run.stop_reasons), usd, run.budget.spending)
