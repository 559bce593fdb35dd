"""The contact sheet opens on how many edits can be used, and on the cue that loses most."""

import re
from pathlib import Path

import pytest
from markupsafe import Markup

import askance
from painters import Painter


class NoCaps(Painter):
    def edit(self, image, instruction, seed):
        return image if "cap" in instruction else super().edit(image, instruction, seed)


@pytest.mark.parametrize(
    ("painter", "said"),
    [
        (Painter, ["All accepted", "4 of 4 edits", "Look through the contact sheet"]),
        (NoCaps, ["2 of 4 edits", "“cap” loses most, with 0 of 2 accepted", "cap rejected", "unchanged"]),
    ],
)
def test_the_card_counts_the_edits_and_shows_one_beside_its_base(painter, said):
    askance.stimuli(generator=painter(), faces=2, edit="cap", checker="none", min_likeness=0, out="out")
    card = re.search("<article.*?</article>", Path("out/report.html").read_text(encoding="utf-8"), re.DOTALL)[0]
    assert [words for words in said if words not in Markup(card).striptags()] == []
    assert card.count("<img") == 2
