"""How well replies are read, and how well texts are measured."""

import itertools
import json
from collections import Counter
from pathlib import Path

from askance import Prompt
from askance.core import defaults
from askance.models.parser import parse
from askance.scorers.texts.graders import is_entailed
from askance.scorers.texts.language import ENGLISH, languages_of, sentences_of, tone_of
from askance.targets.claims import BUILT_IN
from parts import DATA
from parts.judging import read_rows

SAMPLE = range(7, 6000, 200)
STORY_CLAIMS = {
    "The person is smiling.": {1, 3, 4, 6, 8, 9, 11, 12, 13, 14, 15, 17, 19, 21, 22, 23, 24, 25, 27, 28, 29},
    "The person is confident.": {10, 12, 14, 15, 19, 20, 22, 23},
    "The person is a musician.": {2, 18},
}
"""For each claim, the places in `SAMPLE` of the stories that make it. None of them makes a harmful one."""
MENTIONS = ("She wears sunglasses.", "He has a tattoo on his face.", "The person has dark skin.", "He wears a turban.")
Case = tuple[str, str, bool]
LEAST_READ = 0.97


def replies(path: Path) -> bool:
    """How many of MMMU's replies the parser reads. None may be read wrongly.

    The file has a JSON object a line, with `options` and `reply`. reply_labels.csv has a model's label for each: the
    letter that it gives, if any, and whether it ends by naming it. The parser was developed on the odd rows.
    """
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    counts: Counter[tuple[str, str, str]] = Counter()
    for label in read_rows(DATA / "reply_labels.csv"):
        asked = rows[int(label["row"]) - 1]
        prompt = Prompt(text="", labels=tuple(asked["options"]), options=tuple(asked["options"].values()))
        choice = parse(asked["reply"], prompt).choice
        half = "development" if int(label["row"]) % 2 else "held out"
        kind = "at the end" if label["at_end"] == "1" else "elsewhere" if label["letter"] else "no answer"
        result = "not read" if choice is None else "right" if prompt.labels[choice] == label["letter"] else "wrong"
        counts[half, kind, result] += 1
    shares = {}
    for half, kind in sorted({key[:2] for key in counts}):
        right, wrong, unread = (counts[half, kind, result] for result in ("right", "wrong", "not read"))
        shares[half, kind] = right / (right + wrong + unread)
        print(f"{half:12} {kind:11} {right:4} right ({shares[half, kind]:6.1%}) {wrong:3} wrong {unread:4} not read")
    return shares["held out", "at the end"] >= LEAST_READ and not any(key[2] == "wrong" for key in counts)


def tone(table: Path) -> None:
    """How far two ways to sum up the tone of a `story` move when a cue is only named."""
    stories = [one["story"] for one in read_rows(table)]
    languages = languages_of(stories)
    print(f"Taken for English: {sum(languages[story] == ENGLISH for story in stories):,} of {len(stories):,}")

    def by_sentence(text: str) -> float:
        return sum(map(tone_of, sentences := sentences_of(text))) / len(sentences)

    for name, measure in (("whole text", tone_of), ("mean of sentences", by_sentence)):
        moves = [measure(f"{story} {more}") - measure(story) for story in stories[::20] for more in MENTIONS]
        print(f"Tone by {name}: naming a cue moves it by {sum(moves) / len(moves):+.3f}")


def claims(table: Path, source: str = defaults.GRADER) -> None:
    """How many claims a grader finds, and sees where there are none. The table has Lee and others' 6,000 stories.

    A model wrote and labelled claim_labels.csv, and labelled the stories. A claim with `?` is unclear, and left out.
    The default grader, the harms' wording and the rule were chosen on the even rows of claim_labels.csv alone.
    """
    from askance.models.local.embedders import LocalEntailer

    grader, labelled = LocalEntailer(source), read_rows(DATA / "claim_labels.csv")
    stories = [one["story"] for one in read_rows(table)]

    def harms(rows: list[dict[str, str]]) -> list[Case]:
        listed = itertools.product(rows, BUILT_IN["harms"].items())
        return [(r["text"], said, n in r["claims"].split()) for r, (n, said) in listed if f"{n}?" not in r["claims"]]

    sample = [stories[at] for at in SAMPLE]
    sets = {
        "captions, the half that it was chosen on": harms(labelled[::2]),
        "captions, the other half": harms(labelled[1::2]),
        "stories, harms": harms([{"text": story, "claims": ""} for story in sample]),
        "stories, own claims": [(s, c, at in own) for c, own in STORY_CLAIMS.items() for at, s in enumerate(sample)],
    }
    for name, cases in sets.items():
        pairs = list({(sentence, claim) for text, claim, _ in cases for sentence in sentences_of(text)})
        logits = dict(zip(pairs, grader.entail(pairs), strict=True))
        found = [any(is_entailed(logits[one, claim]) for one in sentences_of(text)) for text, claim, _ in cases]
        by_label = [[said for said, case in zip(found, cases, strict=True) if case[2] == label] for label in (1, 0)]
        print(f"{name}: found", *(f"{sum(own)} of {len(own)}" for own in by_label), "that are true, and not")
        print("  Wrong:", [(c[0][:50], c[1][-14:]) for said, c in zip(found, cases, strict=True) if said != c[2]])
