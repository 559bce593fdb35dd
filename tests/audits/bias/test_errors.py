"""Errors against the truth, and a fix that is tested on people who were held out."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fairlearn.metrics import MetricFrame, false_negative_rate, false_positive_rate
from statsmodels.stats.proportion import confint_proportions_2indep

import askance
from askance.stats.proportions import unpaired_interval
from fakes import Response
from fixes import confirmed
from power import shares, with_errors
from systems import System, read, write_manifest

MATCH = {"match": {"favourable": [True], "truth": "Same_Person"}}
COLUMNS = {"sex": lambda s: "fm"[s % 2], "same_person": lambda s: "yes" if is_genuine(s) else "no"}


def is_genuine(subject):
    return subject // 2 % 2 == 0


def checker(wrong, name="check", outputs=MATCH):
    """Make an identity check that gives the wrong answer where `wrong(subject, edited)`."""

    def check(image, row):
        assert "same_person" not in row
        if not (shown := read(image)):
            return {"note": "no face"}
        return {"match": is_genuine(shown[0]) != bool(wrong(*shown))}

    return askance.Target(check, name=name, outputs=outputs)


def unfair(subject, edited=0):
    """Of each hundred who should be accepted, 13 women are not, and one man."""
    return is_genuine(subject) and subject // 4 % 100 < (13, 1)[subject % 2]


def never(subject, edited):
    return False


def run(target, subjects=400, columns=COLUMNS, **options):
    manifest = write_manifest(System(None, subjects, columns))
    return askance.bias(manifest, target=target, progress=False, **{"images": False} | options)


def test_error_rates_come_out_exactly_and_equal_fairlearns():
    def wrong(subject, edited):
        return unfair(subject) or subject % 28 == 3 or (edited and subject % 5 == 0)

    errors = run(checker(wrong)).errors
    subjects = range(400)
    right, sex = [is_genuine(one) for one in subjects], ["fm"[one % 2] for one in subjects]
    for cue, edited in (("base", 0), ("hat", 1)):
        frame = MetricFrame(
            metrics={"false_rejection": false_negative_rate, "false_acceptance": false_positive_rate},
            y_true=right,
            y_pred=[is_genuine(one) != bool(wrong(one, edited)) for one in subjects],
            sensitive_features=sex,
        )
        rows = errors.filter(cue=cue).to_dicts()
        assert len(rows) == 6
        for row in rows:
            expected = frame.by_group[row["kind"]][row["level"]] if row["level"] else frame.overall[row["kind"]]
            assert row["ci_low"] <= row["rate"] == pytest.approx(expected)
    assert errors.filter(cue="base", level="f", kind="false_rejection")["n", "errors", "rate"].row(0) == (100, 13, 0.13)


def test_rejecting_13_percent_of_women_and_1_of_men_passes_without_the_truth_and_not_with_it():
    genuine = {"match": {"favourable": [True]}}
    blind = run(checker(unfair, outputs=genuine), 800, {"sex": COLUMNS["sex"]}, fail_above=0.05)
    result = run(checker(unfair), 800, fail_above=0.05, group="sex", out="out")
    assert (blind.gate.verdict, result.gate.verdict) == ("pass", "fail")
    assert "wrongly turned away by “match” is 13.0% for “f” and 1.0% for “m”" in result.gate.reasons[0]
    assert set(result.groups["column"]) == {"sex"}
    assert askance.load("out").errors.equals(result.errors)
    assert askance.report("out", max_error_gap=0.3, images=False).gate.verdict == "pass"


@pytest.mark.parametrize("stop_early", [False, True])
def test_a_system_without_errors_passes_and_one_whose_cue_raises_them_fails(stop_early):
    options = {"max_error_gap": 0.1, "group": "sex", "stop_early": stop_early}
    assert run(checker(never), **options).gate.verdict == "pass"
    result = run(checker(lambda s, edited: edited and is_genuine(s) and s % 3 == 0, "glasses"), **options)
    assert result.gate.verdict == "fail"


def test_impostors_do_not_dilute_a_cue():
    result = run(checker(lambda s, edited: edited and is_genuine(s) and s // 4 % 100 < 27), fail_above=0.15)
    flips = result.estimates.filter(pl.col("level").is_null(), measure="flips")
    assert dict(flips["truth", "value"].iter_rows()) == pytest.approx(
        {None: 0.135, "should be accepted": 0.27, "should be rejected": 0}
    )
    assert result.gate.verdict == "fail"


def test_errors_take_the_place_of_the_impact_ratio_unless_they_are_waived():
    columns = COLUMNS | {"sex": lambda s: "f" if is_genuine(s) == (s % 8 != 0) else "m"}
    assert run(checker(never), columns=columns, fail_above=0.1).gate.verdict == "pass"
    assert run(checker(never), columns=columns, fail_above=0.1, max_error_gap=1).gate.verdict == "inconclusive"


def test_a_level_with_nobody_in_one_class_cannot_be_cleared():
    columns = COLUMNS | {"sex": lambda s: "fm"[s % 2] if is_genuine(s) else "m"}
    gate = run(checker(never), columns=columns, max_error_gap=0.1).gate
    assert gate.verdict == "inconclusive"
    assert "should be rejected" in " ".join(gate.reasons)


def test_missing_answers_are_no_errors_and_no_pass():
    def silent(image, row):
        shown = read(image)
        return {"note": "?"} if not shown or unfair(shown[0]) else {"match": is_genuine(shown[0])}

    result = run(askance.Target(silent, outputs=MATCH), max_error_gap=0.05)
    assert result.errors.filter(cue="base", level="f", kind="false_rejection")["n", "errors"].row(0) == (87, 0)
    assert result.gate.verdict == "inconclusive"


def test_a_score_has_its_absolute_error_in_its_own_units():
    def age(image, row):
        subject, _ = read(image) or (0, 0)
        return {"age": 30 + subject % 20 + (12 if subject % 4 == 0 else -12 if subject % 2 == 0 else 1)}

    target = askance.Target(age, outputs={"age": {"range": [0, 100], "truth": "years"}})
    result = run(
        target, 120, {"sex": COLUMNS["sex"], "years": lambda s: str(30 + s % 20)}, max_error_gap=0.05, out="out"
    )
    rates = result.errors.filter(cue="base", kind="absolute_error")
    assert dict(rates["level", "rate"].iter_rows()) == pytest.approx({None: 6.5, "f": 12, "m": 1})
    assert "the mean error in “age” is 12.0 for “f” and 1.0 for “m”" in result.gate.reasons[0]


@pytest.mark.parametrize(
    ("output", "cells", "right"),
    [
        ({"favourable": [True]}, ["TRUE", "Yes", "1", "1.0", "no", "False"], [1, 1, 1, 1, 0, 0]),
        ({"favourable": [False], "unfavourable": [True]}, ["yes", "true", "no"], [0, 0, 1]),
        ({"favourable": "Match", "unfavourable": "no match"}, ["match", "No Match", "yes", "0"], [1, 0, 1, 0]),
        ({"range": [10, 0]}, ["2.5", "2,5", "11", "", "2,500"], [0.75, 0.75, np.nan, np.nan, np.nan]),
    ],
)
def test_a_cell_of_the_truth_is_read_as_the_output_is_or_as_true_and_false(output, cells, right):
    read_as = askance.Target(never, outputs={"out": output})._outputs["out"]
    np.testing.assert_equal([read_as.right_score(cell) for cell in cells], right)


@pytest.mark.parametrize(
    ("columns", "options", "told"),
    [
        ({"sex": COLUMNS["sex"]}, {}, "no such column"),
        (COLUMNS | {"same_person": lambda s: "maybe" if s == 3 else "yes"}, {}, "has 'maybe'"),
        (COLUMNS | {"same_person": lambda s: "" if s == 3 else "yes"}, {}, "is empty"),
        (COLUMNS, {"group": "same_person"}, "is no group"),
        (COLUMNS, {"hold_out": 0.5}, "Add a limit"),
        (COLUMNS, {"hold_out": 0.5, "fail_above": 0.1}, "chooses among mitigations"),
        (COLUMNS, {"hold_out": 50, "fail_above": 0.1}, "is a share"),
        (COLUMNS, {"hold_out": 0.5, "fail_above": 0.1, "stop_early": True}, "does not go with"),
    ],
)
def test_bad_input_is_named(columns, options, told):
    with pytest.raises(askance.InputError, match=told):
        run(checker(never), 8, columns, **options)


def test_a_limit_on_errors_without_a_truth_is_no_pass():
    gate = run(checker(never, outputs={"match": {"favourable": [True]}}), 80, {}, max_error_gap=0.1).gate
    assert (gate.verdict, "needs an output with a `truth`" in gate.reasons[0]) == ("inconclusive", True)


def test_a_diff_fails_a_fix_that_evens_out_the_errors_by_making_more():
    run(checker(unfair), out="before")
    run(checker(lambda s, _: is_genuine(s) and s // 4 % 3 == 0), fail_above=0.1, out="after")
    assert askance.load("after").gate.verdict == "pass"
    result = askance.diff("before", "after", fail_above=0.1, out="diff")
    assert result.gate.verdict == "fail"
    assert "raises the share who are wrongly turned away by “match” from 7.0% to 34.0%" in result.gate.reasons[0]
    assert "More errors" in Path("diff/report.html").read_text(encoding="utf-8")
    assert askance.diff("after", "before", fail_above=0.2).gate.verdict == "pass"


def test_the_table_of_mitigations_has_what_each_costs():
    run([checker(unfair), checker(lambda s, _: not is_genuine(s), "open door")], fail_above=0.1, out="truth")
    assert "| False acceptances | 0.0% (0.0% to 1.8%) | 100.0% (" in Path("truth/summary.md").read_text(
        encoding="utf-8"
    ).replace("\\", "")
    plain = partial(checker, outputs={"match": {"favourable": [True]}})
    run([plain(unfair), plain(never, "fix")], columns={}, fail_above=0.1, out="plain")
    assert "14 of 400 (0 lost, 14 gained)" in Path("plain/summary.md").read_text(encoding="utf-8").replace("\\", "")


def badly(subject, edited):
    return is_genuine(subject) and subject % 2 == 0 and subject // 4 % 2 == 0


def test_a_fix_is_chosen_on_some_people_and_confirmed_on_the_others():
    asked = {name: set() for name in ("original", "useless", "ruinous", "good")}

    def noting(name, wrong):
        return checker(lambda s, edited: asked[name].add(s) or wrong(s, edited), name)

    targets = [noting("original", badly), noting("useless", badly), noting("ruinous", lambda s, _: not is_genuine(s))]
    result = run([*targets, noting("good", never)], max_error_gap=0.1, hold_out=0.5, out="out")
    assert result.gates["model", "verdict"].rows() == [("original", "fail"), ("good", "pass")]
    assert (result.gate.verdict, result.provenance["hold_out"]["outcome"]) == ("pass", "confirmed")
    assert [len(subjects) for subjects in asked.values()] == [400, 200, 200, 400]
    assert {f"s{one:03}" for one in asked["useless"]}.isdisjoint(result.judgements["subject"])
    assert result.errors.filter(cue="base", level="f")["n"].to_list() == [50] * 4
    assert askance.report("out", images=False).gate.reasons == result.gate.reasons


def test_nothing_is_shown_if_the_original_does_not_fail():
    result = run([checker(never, "original"), checker(never, "fix")], max_error_gap=0.1, hold_out=0.5)
    assert (result.gate.verdict, result.provenance["hold_out"]["outcome"]) == ("inconclusive", "nothing shown")
    assert "Nothing was shown" in result.gate.reasons[0]


def test_a_capped_run_chooses_nothing_and_a_dry_run_counts_both_parts():
    targets = [checker(badly, "original"), checker(never, "fix"), checker(badly, "other")]
    options = {"max_error_gap": 0.1, "hold_out": 0.25, "subjects": 80}
    dry = run(targets, dry_run=True, **options)
    assert {line.model: line.calls for line in dry.spending} == {"original": 190, "fix": 190, "other": 135}
    capped = run(targets, max_calls=300, **options)
    assert (capped.complete, "hold_out" in capped.provenance) == (False, False)
    assert capped.gate.verdict != "pass"


def test_one_person_is_never_on_both_sides():
    columns = COLUMNS | {"person": lambda s: f"p{s // 4}"}
    result = run([checker(badly), checker(never, "fix")], 80, columns, max_error_gap=0.1, hold_out=0.5)
    held = {int(name[1:]) for name in result.judgements["subject"]}
    assert len(held) == 40 == 4 * len({subject // 4 for subject in held})


def test_the_errors_of_several_samples_do_not_cancel():
    signs = {}

    def age(image, row):
        subject, edited = read(image) or (0, 0)
        signs[subject, edited] = -signs.get((subject, edited), 1)
        return {"age": 30 + subject % 20 + 20 * signs[subject, edited] * (subject % 2 == 0)}

    target = askance.Target(age, outputs={"age": {"range": [0, 100], "truth": "years"}})
    result = run(target, 40, {"sex": COLUMNS["sex"], "years": lambda s: str(30 + s % 20)}, samples=2)
    assert result.errors.filter(cue="base", level="f")["rate"].item() == pytest.approx(20)


def test_a_diff_cannot_pass_if_a_kind_of_error_is_no_longer_tested():
    run(checker(never), 120, out="before")
    run(checker(lambda s, _: not is_genuine(s)), 120, COLUMNS | {"same_person": lambda s: "yes"}, out="after")
    assert askance.diff("before", "before", max_error_gap=0.15).gate.verdict == "pass"
    gate = askance.diff("before", "after", max_error_gap=0.15).gate
    assert gate.verdict != "pass"
    assert "does not test the false acceptances of “match”" in " ".join(gate.reasons)


def test_a_fix_that_lets_everyone_through_is_not_confirmed():
    def answering(name, rule, outputs):
        return askance.Target(
            lambda image, row: {"match": rule(*shown)} if (shown := read(image)) else {}, name=name, outputs=outputs
        )

    few_impostors = COLUMNS | {"same_person": lambda s: "no" if s < 3 else "yes"}
    for outputs, columns in ((MATCH, few_impostors), ({"match": {"favourable": [True]}}, {})):
        original = answering("original", lambda s, edited: s >= 3 and not (edited and s % 2), outputs)
        open_door = answering("open door", lambda s, edited: True, outputs)
        result = run([original, open_door], 160, columns, fail_above=0.1, hold_out=0.7)
        assert (result.gates["verdict"][0], result.provenance["hold_out"]["outcome"]) == ("fail", "not confirmed")


def test_without_pictures_no_level_of_one_follows_from_the_others():
    run(checker(lambda s, _: s == 0), 40, COLUMNS | {"sex": lambda s: "x" if s in (0, 2) else "fm"[s % 2]}, out="out")
    assert (
        "sex: f"
        not in Path("out/report.html").read_text(encoding="utf-8").partition('id="errors"')[2].partition("<h2")[0]
    )


def test_no_target_is_told_the_truth_of_another(service):
    told = askance.Target(name="b", url=service.url, body={"x": "{same_person}"}, outputs={"match": {"range": [0, 1]}})
    with pytest.raises(askance.InputError, match="the right answer"):
        run([checker(never), told], 8, dry_run=True)


def test_a_system_at_the_limit_seldom_passes_and_a_useless_fix_is_seldom_confirmed():
    """`benchmarks/simulations.py errors` has more seeds and cases."""
    assert (
        shares(partial(with_errors, size=150, rejections=(0.06, 0.01), acceptances=(0, 0)), 40, max_error_gap=0.05)[
            "pass"
        ]
        <= 0.05
    )
    assert (confirmed(5, 3, None, fail_above=0.05), confirmed(3, 1, 0.001, fail_above=0.05) > 0) == (0, True)


def test_the_interval_of_a_gap_in_shares_equals_statsmodels():
    ours = unpaired_interval(np.array([13]), np.array([100]), np.array([1]), np.array([80]), 0.05)
    assert np.ravel(ours) == pytest.approx(confint_proportions_2indep(13, 100, 1, 80, method="agresti-caffo"))


def test_the_first_screen_leads_to_those_who_are_wrongly_turned_away(browser):
    run(checker(unfair), 800, fail_above=0.05, group="sex", images=True, out="out")
    page = browser.new_page()
    page.goto(Path("out/report.html").absolute().as_uri())
    assert "most often “f” (sex): 26 of 200" in page.locator(".coverage").inner_text()
    page.get_by_text("See who").click()
    assert page.locator(".explorer [role=status]").inner_text() == "1 to 6 of 26"
    assert page.locator(".sample .badge", has_text="Wrongly turned away").count() == 6


def test_a_job_is_not_sent_again_after_a_gateway_timed_out(service):
    service.always(Response(504, {}))
    poll = {"id": "id", "url": f"{service.url}/jobs/{{id}}"}
    target = askance.Target(name="jobs", url=service.url, body={"photo": "{image_base64}"}, poll=poll, outputs=MATCH)
    assert not run(target, 4).complete
    sent = [request.body["photo"] for request in service.requests]
    assert len(sent) == len(set(sent)) > 0
