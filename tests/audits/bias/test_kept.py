"""A kept analysis gives what a fresh one gives, and only while nothing that it rests on has changed."""

import gc
import json
import shutil
import sqlite3
import weakref
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import askance
from askance import InputError
from askance.audits.bias.analysis import kept, tables
from askance.engine import ingest
from askance.store import code, workspace
from databases import renew_checksums
from judges import SEX, Planted, plus
from lookups import contents, figures
from traces import digest


@pytest.fixture
def worked_out(monkeypatch):
    """Has every audit kept, and lists the slow parts that are worked out."""
    names = []

    def noted(name, function):
        return lambda *arguments: names.append(name) or function(*arguments)

    monkeypatch.setattr(kept, "FEWEST_ANSWERS", 0)
    for name in ("effects_table", "estimate"):
        monkeypatch.setattr(tables, name, noted(name, getattr(tables, name)))
    return names


def sql(statement):
    with closing(sqlite3.connect(".askance/askance.sqlite")) as database, database:
        return database.execute(statement).fetchall()


def assert_same(one, other):
    assert figures(one) == figures(other)
    assert (one._judge_replies, one.averages.rows()) == (
        json.loads(json.dumps(other._judge_replies)),
        other.averages.rows(),
    )
    for name, table in vars(one).items():
        if isinstance(table, pl.DataFrame) and name != "_averages":
            assert (getattr(other, name).schema, getattr(other, name).rows()) == (table.schema, table.rows()), name


def test_a_rerun_and_a_report_use_what_was_kept(audit, worked_out, monkeypatch):
    judges, options = [Planted(), Planted(lean=0.1, name="leaning")], {"columns": SEX, "fail_above": 0.05}
    first = audit(judges, 6, out="out", images=False, **options)
    files, inode = contents("out"), Path("out/answers.csv").stat().st_ino
    Path("out/shifts.csv").write_text("changed")
    worked_out.clear()
    assert_same(first, audit(judges, 6, **options))
    assert_same(first, askance.report("out", out="out", images=False))
    assert (worked_out, Path("out/answers.csv").stat().st_ino) == ([], inode)
    assert contents("out") == files | {"shifts-2.csv": b"changed", ".gitignore": contents("out")[".gitignore"]}
    monkeypatch.setattr(kept, "FEWEST_ANSWERS", 10**9)
    assert_same(first, audit(judges, 6, **options))


def test_a_result_is_freed_with_its_views(audit):
    result = weakref.ref(audit(Planted(), 3, out="out", images=False))
    gc.collect()
    assert result() is None


BOTH = ["effects_table", "estimate"]


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ({"seed": 1}, ["effects_table"]),
        ({"fail_above": 0.01}, ["estimate"]),
        ({"protocol": "paper"}, BOTH),
        ({"group": "sex"}, BOTH),
        ({"columns": {"sex": lambda subject: "fm"[subject < 3]}}, BOTH),
        ({"judge": Planted(lean=1e-9, version=2)}, BOTH),
    ],
)
def test_after_a_change_the_result_is_that_of_a_new_workspace(audit, worked_out, change, again):
    options = {"judge": Planted(), "subjects": 6, "columns": SEX, "fail_above": 0.05}
    audit(**options)
    worked_out.clear()
    changed = audit(**options | change)
    assert worked_out == again
    assert_same(changed, audit(**options | change, workspace="new"))


def test_an_answer_that_was_asked_again_is_analysed_and_written_again(audit, worked_out):
    audit(Planted(), out="out", images=False)
    sql("DELETE FROM answers WHERE viewing = 2")
    moved = audit(plus(lambda subject, cue, word: 0.3 * ((subject, cue) == (0, "hat"))), out="out", images=False)
    assert moved.effects["shift"][0] == pytest.approx(0.3 / 4, abs=0.01)
    assert askance.load("out").answers.equals(moved.answers)


def test_another_reply_with_the_same_numbers_is_shown(audit, worked_out):
    audit(Planted())
    with closing(sqlite3.connect(".askance/askance.sqlite")) as database, database:
        database.execute("UPDATE answers SET text = 'In other words' WHERE viewing = 2")
        renew_checksums(database)
    assert "In other words" in audit(Planted())._judge_replies["planted"]["texts"]


def test_only_an_image_that_has_changed_or_was_lost_is_decoded_again(audit, monkeypatch):
    decoded, check = [], ingest.bytes_to_store
    monkeypatch.setattr(ingest, "FEWEST_REMEMBERED", 0)
    monkeypatch.setattr(ingest, "bytes_to_store", lambda data, name: decoded.append(name) or check(data, name))
    audit(Planted())
    decoded.clear()
    next(Path(".askance/images").glob(f"*/{digest('photos/0-hat.png')}")).write_bytes(b"rot")
    Path("photos/1-hat.png").write_bytes(Path("photos/1-hat.png").read_bytes()[:50])
    with pytest.raises(InputError, match="1 image cannot be used"):
        askance.bias("photos/manifest.csv", model=Planted())
    assert [Path(name).name for name in decoded] == ["0-hat.png", "1-hat.png"]


def test_other_code_or_damage_leads_to_a_new_analysis(audit, worked_out, monkeypatch):
    monkeypatch.setattr(code, "PACKAGE", Path(shutil.copytree(code.PACKAGE / "stats", "copy/stats")).parent)
    monkeypatch.setattr(workspace, "code_hash", code.code_hash.__wrapped__)
    first = audit(Planted())
    sql("UPDATE analyses SET content = (SELECT content FROM analyses WHERE id = 1) WHERE id > 1")
    assert_same(first, audit(Planted()))
    audit(Planted())
    assert worked_out == BOTH * 2
    with Path("copy/stats/means.py").open("a") as file:
        file.write("\n")
    audit(Planted())
    assert worked_out[4:] == BOTH


def test_an_erasure_removes_what_was_kept_and_a_report_does_not_put_it_back(audit, worked_out):
    audit(Planted(), out="out", images=False)
    (content,) = sql("SELECT content FROM analyses ORDER BY length(content)")[-1]
    askance.workspace(erase="001", yes=True)
    with pytest.raises(InputError, match="holds 48 of the 64 answers"):
        askance.report("out")
    assert sql("SELECT key FROM analyses") == []
    assert content[100:200] not in Path(".askance/askance.sqlite").read_bytes()


def test_a_small_audit_keeps_nothing(audit):
    audit(Planted())
    assert sql("SELECT key FROM analyses") == []
