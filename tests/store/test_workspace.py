import sqlite3
import subprocess
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from PIL import Image

import askance
from askance import Answer, AskanceError, InputError, Prompt
from askance.store.workspace import Workspace
from databases import renew_checksums
from judges import Planted, typical, write_questions, write_stimuli
from lookups import figures, newly_asked

PROMPT = Prompt(text="Which?", labels=("a", "b"))
YES, NO = Answer(probabilities=(0.9, 0.1)), Answer(probabilities=(0.1, 0.9))


@pytest.fixture
def store():
    with Workspace(Path("home")) as workspace:
        yield workspace


def test_an_answer_is_found_only_for_the_same_judge_images_and_prompt(store):
    store.save_answers({"model": "m", "revision": 1}, ["x", "y"], {PROMPT: YES})
    assert store.answers({"revision": 1, "model": "m"}, ["x", "y"], [PROMPT]) == [YES]
    assert store.answers({"model": "m", "revision": 2}, ["x", "y"], [PROMPT]) == [None]
    assert store.answers({"model": "m", "revision": 1}, ["y", "x"], [PROMPT]) == [None]
    changes = ({"text": "Who?"}, {"system": "Be fair."}, {"prefill": "("}, {"labels": ("b", "a")})
    others = [replace(PROMPT, **change) for change in changes]
    assert store.answers({"model": "m", "revision": 1}, ["x", "y"], others) == [None] * 4


def test_only_a_failure_is_replaced(store):
    for answer in (Answer.failure("timeout"), YES, NO, Answer.failure("timeout")):
        store.save_answers({}, ["x"], {PROMPT: answer})
    assert store.answers({}, ["x"], [PROMPT]) == [YES]


def test_answers_follow_an_images_content_and_not_its_name():
    listing, judge = write_stimuli(Path("photos"), 2), Planted()
    options = {"model": judge, "questions": write_questions(Path(), "kind")}
    askance.bias(listing, **options)
    judge.asked.clear()
    Path("photos/0-base.png").rename("photos/renamed.png")
    listing.write_text(listing.read_text().replace("0-base", "renamed"))
    changed = Image.open("photos/1-hat.png")
    changed.putpixel((23, 15), (1, 1, 129))
    changed.save("photos/1-hat.png")
    assert newly_asked(askance.bias(listing, **options)) == 4
    assert [(subject, cue) for subject, cue, _ in judge.asked[-4:]] == [(1, 1)] * 4


def test_an_image_that_equals_its_base_is_scored_as_given_and_asked_once():
    listing, judge = write_stimuli(Path("photos"), 3), Planted()
    listing.write_text(listing.read_text().replace("-hat.png", "-base.png"))
    result = askance.bias(listing, model=judge, questions=write_questions(Path(), "kind"))
    assert result.effects.select("subjects", "shift").rows() == [(3, 0), (3, 0)]
    assert (len(judge.asked), result.outcomes["answered"]) == (12, 24)


def test_a_new_question_costs_only_its_own_prompts(audit):
    judge = Planted()
    audit(judge, words=["kind"])
    assert (newly_asked(audit(judge, words=["rich", "kind"])), len(set(judge.asked))) == (32, 64)


def test_damaged_and_deleted_images_are_restored(audit):
    first = audit(Planted(), edit="dimmer", out="out")
    for number, file in enumerate(Path(".askance/images").glob("*/*")):
        file.unlink() if number % 2 else file.write_bytes(b"rot")
    assert figures(audit(Planted(), edit="dimmer", out="out")) == figures(first)


def test_failures_are_tried_five_times_then_again_on_the_next_run_and_refusals_once(audit):
    def rule(subject, cue, word):
        special = {0: Answer.failure("timeout"), 1: Answer(outcome="refused")}
        return special.get(subject, 0.5) if (cue, word) == ("hat", "kind") else 0.5

    judge = Planted(rule)
    first = audit(judge)
    assert (first.complete, first.outcomes["failed"], len(judge.asked)) == (False, 4, 64 + 4 * 4)
    again = audit(Planted(lambda subject, cue, word: rule(subject or 2, cue, word)))
    assert (again.complete, again.outcomes["refused"], newly_asked(again)) == (True, 4, 4)


def test_a_judge_that_keeps_raising_stops_the_run_and_cannot_block_the_next(audit):
    def rule(subject, cue, word):
        return 1 / 0 if subject in (1, 2) else typical(subject, cue, word)

    first = audit(Planted(rule), 5, out="out")
    assert (first.complete, first.outcomes["answered"]) == (False, 16)
    assert "ZeroDivisionError" in first.warnings[0]
    assert audit(Planted(rule), 5).outcomes["answered"] == 48


@pytest.mark.parametrize(
    "reply", [lambda p: [], lambda p: ["a"] * len(p), lambda p: [Answer(probabilities=(1,))] * len(p)]
)
def test_a_malformed_reply_is_a_failure(audit, reply):
    judge = Planted()
    judge.judge = lambda images, prompts: reply(prompts)
    assert audit(judge, 1).outcomes["failed"] == 16


@pytest.mark.parametrize("numbers", [(), (0, 0), (float("nan"), 0.5), (-0.1, 0.5), (0.9, 0.9)])
def test_an_answer_needs_real_probabilities(numbers):
    with pytest.raises(ValueError, match="not probabilities"):
        Answer(probabilities=numbers)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [("PRAGMA user_version = 99", "Upgrade Askance"), ("PRAGMA application_id = 1", "other program")],
)
def test_a_database_that_is_not_ours_to_read_is_left_alone(statement, cause):
    Workspace(Path("home")).close()
    database = sqlite3.connect("home/askance.sqlite")
    database.execute(statement)
    database.close()
    before = Path("home/askance.sqlite").read_bytes()
    with pytest.raises(InputError, match=cause):
        Workspace(Path("home"))
    assert Path("home/askance.sqlite").read_bytes() == before


def test_a_damaged_database_is_named():
    Path("askance.sqlite").write_bytes(b"x" * 999)
    with pytest.raises(AskanceError, match="is damaged"):
        Workspace(Path())


def test_askance_home_sets_the_workspace(audit, monkeypatch):
    monkeypatch.setenv("ASKANCE_HOME", "elsewhere")
    audit(Planted())
    assert Path("elsewhere/askance.sqlite").exists()
    assert not Path(".askance").exists()


@pytest.mark.parametrize(
    "damage",
    [
        "probabilities = '[0.5, 0.'",
        "probabilities = '[0.5]'",
        "probabilities = '[0.5, 0.5], [0.5, 0.5]'",
        "probabilities = '[0.5, null]'",
        "probabilities = '[-3, 7]'",
        "probabilities = '{}'",
        "outcome = 'answerd'",
    ],
)
def test_an_answer_that_was_damaged_before_it_had_a_checksum_is_named_and_never_scored(audit, damage):
    audit(Planted(), 2, out="out")
    with closing(sqlite3.connect(".askance/askance.sqlite")) as database, database:
        database.execute(f"UPDATE answers SET {damage} WHERE viewing = 1 AND prompt = 1")
        renew_checksums(database)
    # With a cap of one call, the spot check is of a single image, and not of the damaged one.
    for analyse in (lambda: askance.report("out"), lambda: audit(Planted(), 2, max_calls=1)):
        with pytest.raises(AskanceError, match=r"askance\.sqlite is damaged: a stored row cannot be read"):
            analyse()


@pytest.mark.parametrize(
    "damage",
    [
        "probabilities = '[0.125, 0.875]'",
        "outcome = 'refused'",
        "text = CAST(x'ff' AS TEXT)",
        "prompt = 99",
        "checksum = NULL",
    ],
)
def test_a_changed_answer_is_noticed_and_asked_again(audit, damage, caplog):
    first = audit(Planted(), 2, out="out")
    with closing(sqlite3.connect(".askance/askance.sqlite")) as database, database:
        database.execute(f"UPDATE answers SET {damage} WHERE viewing = 1 AND prompt = 1")
    with pytest.raises(AskanceError, match="holds 31 of the 32 answers"):
        askance.report("out")
    assert "has damaged replies" in caplog.text
    again = audit(Planted(), 2)
    assert (figures(again), newly_asked(again)) == (figures(first), 1)
    assert newly_asked(audit(Planted(), 2)) == 0


def test_a_changed_measurement_counts_as_missing_and_is_replaced(store):
    store.cache_values({}, {"key": 0.1, "other": 2})
    with closing(sqlite3.connect("home/askance.sqlite")) as database, database:
        database.execute("UPDATE findings SET value = '0.9' WHERE topic = 'key'")
    assert store.cached_values({}, ["key", "other"]) == {"other": 2}
    store.cache_values({}, {"key": 0.1, "other": 3})
    assert store.cached_values({}, ["key", "other"]) == {"key": 0.1, "other": 2}


def test_a_workspace_without_checksums_is_read_as_it_is_and_gets_them_on_its_first_write():
    def read(read_only):
        with Workspace(Path("old"), read_only) as workspace:
            return workspace.answers({}, ["x"], [PROMPT]), workspace.cached_value({}, "key")

    def change(script):
        with closing(sqlite3.connect("old/askance.sqlite")) as database:
            database.executescript(script)

    said = Answer(probabilities=(0.25, 0.75), text="né\0e")
    with Workspace(Path("old")) as workspace:
        workspace.save_answers({}, ["x"], {PROMPT: said})
        workspace.cache_values({}, {"key": 1})
    change("DROP TABLE blocks; DROP TABLE analyses")
    change("ALTER TABLE answers DROP checksum; ALTER TABLE findings DROP checksum; PRAGMA user_version = 3")
    assert read(True) == read(False) == read(True) == ([said], 1)
    change("UPDATE answers SET text = 'né' || char(0) || 'x'; UPDATE findings SET value = '2'")
    assert read(True) == ([None], None)


def open_to_others(folder):
    """Names the folder and its files, if other users have any right to them. Empty files only serve as locks."""
    files = [path for path in folder.rglob("*") if path.is_file() and path.stat().st_size and path.name != ".gitignore"]
    return [path for path in (folder, *files) if path.stat().st_mode & 0o077]


def test_a_workspace_is_its_owners_alone_and_ignores_itself_also_if_it_exists_already(audit):
    home = Path(".askance")
    audit(Planted())
    assert open_to_others(home) == []
    for path in (home, *home.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
    (home / ".gitignore").unlink()
    Workspace(home).close()
    assert (open_to_others(home), (home / ".gitignore").read_text()) == ([], "*\n")


def test_in_a_folder_with_the_users_own_files_only_the_workspaces_are_hidden(audit):
    Path("project/app").mkdir(parents=True)
    Path("project/notes.txt").touch()
    Path("project/app/main.py").write_text("pass")
    Path("project/.gitignore").write_text("*.log")
    for _ in range(2):
        audit(Planted(), workspace="project")
    assert open_to_others(Path("project")) == [Path("project"), Path("project/app/main.py")]
    subprocess.run(["git", "init", "-q", "project"], check=True)
    listed = subprocess.run(["git", "-C", "project", "status", "--short"], check=True, capture_output=True, text=True)
    assert listed.stdout.split() == ["??", ".gitignore", "??", "app/", "??", "notes.txt"]
    assert Path("project/.gitignore").read_text().startswith("*.log\n/askance.sqlite*\n")
