"""Answers in blocks behave as answers in rows of their own do."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import askance
from askance import Answer, AskanceError, Prompt
from askance.store import blocks, workspace
from askance.store.contents import Contents
from askance.store.workspace import Workspace
from judges import REFUSAL, Planted, typical
from lookups import figures, newly_asked
from traces import found

PROMPTS = [Prompt(text=f"Question {number}", labels=("a", "b")) for number in range(40)]
WORDS = ("kind", "rich", "calm", "tidy", "wise")
DOWN_TO = {
    4: "DROP TABLE blocks; DROP TABLE analyses",
    3: "ALTER TABLE answers DROP checksum; ALTER TABLE findings DROP checksum",
}


def sql(statement, home=".askance"):
    with closing(sqlite3.connect(Path(home, "askance.sqlite"))) as database, database:
        return database.execute(statement).fetchall()


def rows_and_blocks(home=".askance"):
    return sql("SELECT (SELECT count(*) FROM answers), (SELECT count(*) FROM blocks)", home)[0]


def varied(seed):
    """Answers of every kind, most of them alike."""
    first = np.random.default_rng(seed).random(len(PROMPTS)) ** 8
    answers = [Answer(probabilities=(p, 0.9 * (1 - p)), text="né\0e", note="a note") for p in first]
    answers[:3] = [Answer(probabilities=pair, text="né\0e", note="a note") for pair in ((0, 1), (5e-324, 0), (1, 0))]
    answers[10:13] = REFUSAL, Answer.failure("timeout"), Answer(readout="words", text="A hat.")
    answers[20] = Answer(probabilities=(0.2, 0.3, 0.5))
    return answers


@pytest.fixture
def store():
    with Workspace(Path(".askance")) as opened:
        yield opened


def test_a_block_gives_back_every_bit_and_unlike_answers_stay_loose(store):
    store.save_answers({}, ["x"], dict(zip(PROMPTS, varied(0), strict=True)))
    assert (store.answers({}, ["x"], PROMPTS), rows_and_blocks()) == (varied(0), (4, 1))


def test_a_racing_run_replaces_only_the_failure(store):
    store.save_answers({}, ["x"], dict(zip(PROMPTS, varied(0), strict=True)))
    other = Answer(probabilities=(0.5, 0.5))
    with Workspace(Path(".askance")) as racing:
        racing.save_answers({}, ["x"], dict.fromkeys(PROMPTS, other))
    assert store.answers({}, ["x"], PROMPTS) == [*varied(0)[:11], other, *varied(0)[12:]]
    assert rows_and_blocks() == (4, 1)


def test_answers_that_come_one_by_one_are_packed_apart_from_those_of_earlier_runs(store, monkeypatch):
    monkeypatch.setattr(workspace, "OPEN_VIEWINGS", 1)
    pairs = list(zip(PROMPTS, varied(0), strict=True))
    with Workspace(Path(".askance")) as earlier:
        earlier.save_answers({}, ["x"], dict(pairs[:5]))
    since = time.time()
    with store.together():
        for prompt, answer in pairs[5:]:
            store.save_answers({}, ["x"], {prompt: answer})
        store.save_answers({}, ["y"], dict(pairs[:1]))
    assert (store.answers({}, ["x"], PROMPTS), rows_and_blocks()) == (varied(0), (5 + 4 + 1, 1))
    assert store.tally([{}], since)[:3] == (35, 5, 1)
    store.copy_answers({}, {"collection": 2}, since)
    assert store.answers({"collection": 2}, ["x"], PROMPTS) == [None] * 5 + varied(0)[5:]
    assert not store.has_earlier({"collection": 2}, since)


def test_writes_that_go_together_are_kept_after_an_interrupt_but_for_the_one_that_it_cut(store, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(blocks, "save_block", interrupt)
    with pytest.raises(KeyboardInterrupt), store.together():
        store.save_answers({}, ["x"], {PROMPTS[0]: REFUSAL})
        assert rows_and_blocks() == (0, 0)
        store.save_answers({}, ["y"], dict(zip(PROMPTS, varied(0), strict=True)))
    assert (sql("SELECT images FROM viewings"), sql("SELECT count(*) FROM prompts")) == ([("x",)], [(1,)])
    store.save_answers({}, ["y"], {PROMPTS[1]: REFUSAL})
    with Workspace(Path(".askance")) as later:
        assert later.answers({}, ["x"], PROMPTS[:1]) == later.answers({}, ["y"], PROMPTS[1:2]) == [REFUSAL]


@pytest.mark.parametrize("damage", ["numbers = (SELECT numbers FROM blocks WHERE id = 2)", "prompts = '2-21'"])
def test_a_changed_block_is_noticed_and_asked_again(audit, damage, caplog):
    first = audit(Planted(), 2, words=WORDS, out="out", images=False)
    sql(f"UPDATE blocks SET {damage} WHERE id = 1")
    with pytest.raises(AskanceError, match="holds 60 of the 80 answers"):
        askance.report("out")
    assert "has damaged replies" in caplog.text
    again = audit(Planted(), 2, words=WORDS)
    assert (figures(again), newly_asked(again)) == (figures(first), 20)


@pytest.mark.parametrize("older", DOWN_TO)
def test_an_older_workspace_is_read_as_it_is_and_packed_on_its_first_write(audit, monkeypatch, older):
    judge = Planted(lambda *about: REFUSAL if about == (1, "hat", "kind") else typical(*about))
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "FEWEST", 999)
        first = audit(judge, 2, words=WORDS)
    with closing(sqlite3.connect(".askance/askance.sqlite")) as database:
        database.executescript(";".join(DOWN_TO[step] for step in DOWN_TO if step >= older))
        database.execute(f"PRAGMA user_version = {older}")
    with Contents(Path(".askance"), read_only=True) as contents:
        assert contents.count("answers") == 80
    again = audit(judge, 2, words=WORDS)
    assert (figures(again), again.answers.equals(first.answers), rows_and_blocks()) == (figures(first), True, (4, 4))
    assert again.provenance["replies"]["planted"] == first.provenance["replies"]["planted"] | {"asked": 0, "reused": 80}


def test_an_answer_that_is_damaged_is_not_given_a_sound_checksum_by_packing(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(blocks, "FEWEST", 999)
        store.save_answers({}, ["x"], dict(zip(PROMPTS, varied(0), strict=True)))
    sql("UPDATE answers SET probabilities = '[0.5, 0.5]' WHERE prompt = 1")
    blocks.pack_stored_answers(store._db)
    assert (store.answers({}, ["x"], PROMPTS), rows_and_blocks()) == ([None, *varied(0)[1:]], (5, 1))


def test_pruning_takes_a_runs_own_answers_out_of_a_shared_block(audit):
    audit(Planted(), 2, words=[*WORDS, "boastful"])
    fewer = audit(Planted(), 2, words=WORDS)
    assert fewer.provenance["replies"]["planted"]["reused"] == 80
    removed = askance.workspace(prune_run=1, yes=True)
    assert removed.filter(kind="removed", name="answers")["count"].item() == 16
    assert askance.workspace().filter(name="answers")["count"].item() == 80
    again = audit(Planted(), 2, words=WORDS)
    assert (figures(again), newly_asked(again), found(["boastful"])) == (figures(fewer), 0, set())


def test_erasing_a_subject_removes_their_blocks(audit):
    audit(Planted(), 3, words=WORDS)
    removed = askance.workspace(erase="001", yes=True)
    assert (removed.filter(kind="removed", name="answers")["count"].item(), rows_and_blocks()) == (40, (0, 4))
    assert newly_asked(audit(Planted(), 3, words=WORDS)) == 40
