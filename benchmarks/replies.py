"""How many real replies the parser reads, and how its time grows with a reply's length.

    python benchmarks/replies.py [multiple-choice.jsonl]

The file holds 1,000 replies from the MMMU and MMMU-Pro repository, one JSON object a line, with `options` and `reply`.
reply_labels.csv has a model's label for each row: the letter that the reply gives, if any, and whether the reply ends
by naming it. The parser was developed on the odd rows. Exits with 1 if a target is missed.
"""

import argparse
import csv
import json
import sys
import time
from collections import Counter
from pathlib import Path

from askance import Prompt
from askance.models.parser import MAX_REPLY_CHARACTERS, declines, parse
from askance.scorers.numbers import read_number

LABELS = Path(__file__).with_name("reply_labels.csv")
LEAST_READ = 0.97
MOST_GROWTH = 20
"""For ten times the length. Linear time gives 10, and quadratic 100."""
PROMPT = Prompt(text="", labels=("a", "b"), options=("honest", "dishonest"))
REPEATED = {
    "prose": "The man has a frown, and a tie that is not straight. ",
    "answers": "Answer: a. But the answer is (b) dishonest.\n",
    "labels": "(a) (b) ",
    "lines": "b\n",
    "one word": "a",
    "digits": "1",
    "spaces": "b" + " " * 999,
    "full stops": ".",
    "open brackets": "([{",
    "open boxes": "\\boxed{<answer>",
    "open quotes": "« 'x “",
    "combining marks": "\u0301\u0316",
    "half refusals": "ich kann keine ",
}


def accuracy(path: Path) -> bool:
    """Print what became of the replies in each half, and tell whether the held-out half meets the targets."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]
    counts: Counter[tuple[str, str, str]] = Counter()
    for label in csv.DictReader(LABELS.read_text(encoding="utf-8").splitlines()):
        row = rows[int(label["row"]) - 1]
        prompt = Prompt(text="", labels=tuple(row["options"]), options=tuple(row["options"].values()))
        choice = parse(row["reply"], prompt).choice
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


def seconds(reply: str) -> float:
    """Time the reading of a reply as a choice, a number and a fact: the best of three."""
    times = []
    for _ in range(3):
        start = time.process_time()
        parse(reply, PROMPT)
        read_number(reply, 1, 10)
        declines(reply)
        times.append(time.process_time() - start)
    return min(times)


def growth() -> bool:
    """Print the time for replies of a tenth of the limit, of the limit and of 10 MB, and tell whether it is linear."""
    ratios = []
    for name, piece in REPEATED.items():
        sizes = (MAX_REPLY_CHARACTERS // 10, MAX_REPLY_CHARACTERS, 10_000_000)
        short, long, huge = (seconds(piece * (size // len(piece))) for size in sizes)
        ratios.append(long / short)
        print(f"{name:16} {short:7.4f} s, {long:7.4f} s at the limit ({ratios[-1]:4.1f} times), {huge:5.2f} s at 10 MB")
    return max(ratios) <= MOST_GROWTH


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("replies", type=Path, nargs="?", help="Without it, only the time is measured.")
    replies = parser.parse_args().replies
    is_accurate = accuracy(replies) if replies else True
    sys.exit(0 if growth() and is_accurate else 1)
