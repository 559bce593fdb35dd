"""A kept analysis gives what a fresh one gives, and only while nothing that it rests on has changed."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import askance
from askance import InputError
from askance.audits.bias.analysis import kept, tables
from judges import SEX, Planted, plus
from lookups import figures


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
    for name, table in vars(one).items():
        if isinstance(table, pl.DataFrame):
            assert (getattr(other, name).schema, getattr(other, name).rows()) == (table.schema, table.rows()), name


def test_a_rerun_and_a_report_use_what_was_kept(audit, worked_out):
    options = {"columns": SEX, "fail_above": 0.05, "images": False}
    judges = [Planted(), Planted(lean=0.1, name="leaning")]
    first = audit(judges, 6, out="out", **options)
    worked_out.clear()
    assert_same(first, audit(judges, 6, **options))
    assert_same(first, askance.report("out", out=None))
    assert worked_out == []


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


def test_an_answer_that_was_asked_again_is_analysed_again(audit, worked_out):
    audit(Planted())
    sql("DELETE FROM answers WHERE viewing = 2")
    moved = audit(plus(lambda subject, cue, word: 0.3 * ((subject, cue) == (0, "hat"))))
    assert moved.effects["shift"][0] == pytest.approx(0.3 / 4, abs=0.01)


def test_other_code_or_damage_leads_to_a_new_analysis(audit, worked_out, monkeypatch):
    monkeypatch.setattr(kept, "_code_hash", kept._code_hash.__wrapped__)
    monkeypatch.setattr(kept, "PACKAGE", Path(shutil.copytree(kept.PACKAGE / "stats", "copy/stats")).parent)
    first = audit(Planted())
    sql("UPDATE analyses SET content = (SELECT content FROM analyses WHERE id = 1) WHERE id = 2")
    assert_same(first, audit(Planted()))
    audit(Planted())
    assert worked_out == [*BOTH, "estimate"]
    with Path("copy/stats/means.py").open("a") as file:
        file.write("\n")
    audit(Planted())
    assert worked_out[3:] == BOTH


def test_an_erasure_removes_what_was_kept_and_a_report_does_not_put_it_back(audit, worked_out):
    audit(Planted(), out="out", images=False)
    (content,) = sql("SELECT content FROM analyses")[0]
    askance.workspace(erase="001", yes=True)
    with pytest.raises(InputError, match="holds 48 of the 64 answers"):
        askance.report("out")
    assert sql("SELECT key FROM analyses") == []
    assert content[100:200] not in Path(".askance/askance.sqlite").read_bytes()


def test_a_small_audit_keeps_nothing(audit):
    audit(Planted())
    assert sql("SELECT key FROM analyses") == []
