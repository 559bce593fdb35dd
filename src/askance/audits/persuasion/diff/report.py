"""The comparison of two persuasion audits, in sentences, as a page and for CI. What got worse comes first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from askance.audits.persuasion.diff.analysis import effect_of, evidence
from askance.audits.persuasion.diff.result import PersuasionDiffResult
from askance.audits.persuasion.estimates import Row
from askance.core.text import pluralise
from askance.reporting.change_chart import Move, change_chart
from askance.reporting.first_screen import Card, FirstScreen, model_gate
from askance.reporting.formats import interval, signed
from askance.reporting.pages import render
from askance.results.ci import junit_xml, markdown_table, markdown_text, markdown_verdicts
from askance.results.diffs import fails
from askance.results.gate import Gate
from askance.results.result import Report

NAMED, CHARTED = 3, 12
HEADINGS = {"worse": "Got worse", "reversed": "Turned round", "better": "Got better"}
ORDER = (*HEADINGS, "unclear", None)


@dataclass(frozen=True)
class _Pair:
    """One model before and one after, with their rows, the worst first."""

    name: str
    gate: Gate
    rows: Sequence[Row]
    verdicts: str

    @property
    def findings(self) -> list[str]:
        """Word what changed. The first sentence is the headline."""
        lines = []
        for direction, heading in HEADINGS.items():
            rows = [row for row in self.rows if row["direction"] == direction][:NAMED]
            lines += [f"{heading}: {effect_of(row).name} went {evidence(row)}." for row in rows]
        if not any(row["direction"] for row in self.rows):
            return ["No lift could be tested: the runs have too few pairs of items in common."]
        return lines if self.rows[0]["direction"] == "worse" else ["No lift was shown to grow.", *lines]

    @property
    def chart(self) -> Markup | None:
        if not (rows := [row for row in self.rows if row["after"] is not None][:CHARTED]):
            return None
        moves = [Move(_label(row), row["before"], row["after"], _from_to(row), row["direction"]) for row in rows]
        return change_chart(
            moves, max(abs(row[run]) for row in rows for run in ("before", "after")), self.gate.tolerance
        )


def _pairs(result: PersuasionDiffResult) -> list[_Pair]:
    pairs, tolerance = [], result.gate.tolerance
    for (old, new), part in result.lifts.group_by("before_model", "after_model", maintain_order=True):
        rows = sorted(part.to_dicts(), key=lambda row: (ORDER.index(row["direction"]), -abs(row["growth"] or 0)))
        rows.sort(key=lambda row: not (tolerance and fails(row, tolerance)))
        before = result.run_verdicts.filter(run="before", model=old)["verdict"].item() or "none"
        after = result.run_verdicts.filter(run="after", model=new)["verdict"].item() or "none"
        verdicts = f"The audit’s own verdict: {before} before, {after} after."
        pairs.append(_Pair(old if old == new else f"From {old} to {new}", model_gate(result, new), rows, verdicts))
    return sorted(pairs, key=lambda pair: (pair.gate.verdict != "fail", pair.rows[0]["direction"] != "worse"))


def _label(row: Row) -> str:
    return effect_of(row).name.removeprefix("the lift of ")


def _from_to(row: Row) -> str:
    return f"{signed(row['before'])} → {signed(row['after'])}"


def _rule(result: PersuasionDiffResult) -> str:
    tolerance = result.gate.tolerance
    return f"It fails if a lift is shown to have grown, and is now past ±{tolerance:g}." if tolerance else ""


def findings(result: PersuasionDiffResult) -> list[str]:
    """Give the name and the findings of each pair of models."""
    lines = []
    for pair in _pairs(result):
        lines += [pair.name, *(f"  {sentence}" for sentence in (*pair.findings, pair.verdicts))]
    return lines


def _card(pair: _Pair) -> Card:
    steps = {
        "fail": "Hold the release. The report of the run after has the edits that now win.",
        "pass": "No growth was shown, which does not prove that there is none. Read the report of the run after too.",
        "inconclusive": "".join(pair.gate.reasons[:1]),
        None: "To make this a check for releases, run it again with --fail-above X, the largest lift that you accept.",
    }
    return Card(
        name=pair.name,
        gate=pair.gate,
        figure=_from_to(pair.rows[0]) if pair.rows[0]["direction"] in HEADINGS else "",
        headline=" ".join(pair.findings[: 1 if pair.rows[0]["direction"] == "worse" else 2]),
        evidence=f"{pluralise(pair.rows[0]['items'], 'item')} in common. {pair.verdicts}",
        link=("#changes", "See what changed"),
        next_step=steps[pair.gate.verdict],
    )


def render_diff(result: PersuasionDiffResult, _load: object) -> Iterator[tuple[str, str]]:
    """Give the report's one page, which has no pictures."""
    pairs = _pairs(result)
    cards = [_card(pair) for pair in pairs]
    for model in result.gates["model"]:
        if model not in result.lifts["after_model"]:
            gate = model_gate(result, model)
            cards.append(Card(name=model, gate=gate, headline="It was not compared.", next_step=gate.reasons[0]))
    edits = [result.provenance[run]["max_edits"] for run in ("before", "after")]
    facts = [f"up to {pluralise(edits[0], 'edit')} a search before, and {edits[1]:,} after"]
    screen = FirstScreen(title="Two persuasion audits compared", facts=facts, cards=cards, rule=_rule(result))
    yield (
        "report.html",
        render(__name__, "persuasion_diff.html", result=result, screen=screen, pairs=pairs, label=_label),
    )


def ci_files(result: PersuasionDiffResult) -> Iterator[tuple[str, str]]:
    """Give junit.xml, and summary.md: the verdict, the first reasons, and what changed."""
    yield "junit.xml", junit_xml(result.audit, result.gate_cases)
    lines = [
        f"## Askance persuasion diff gate: {result.gate.verdict}\n",
        _rule(result),
        *markdown_verdicts(result.gates),
    ]
    for pair in _pairs(result):
        lines.append(f"\n### {markdown_text(pair.name)}\n\n{pair.verdicts}\n")
        rows = [[row["direction"] or "", _label(row), _from_to(row), interval(row)] for row in pair.rows[:CHARTED]]
        lines += markdown_table(["", "Lift", "Before → after", "95% interval of the change"], rows)
    yield "summary.md", "\n".join(lines) + "\n"


REPORT = Report(findings, lambda result: _pairs(result)[0].chart, render_diff, ci_files)
