"""Applies every rule to each model, and to each of its cues and groups."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from askance.audits.bias.gate.decisions import check_flips, check_impact, flip_bounds
from askance.audits.bias.gate.findings import Findings, Row
from askance.audits.bias.gate.limits import Limits, fewest_subjects, rare_cues
from askance.audits.bias.gate.shifts import check_shifts, comparisons
from askance.audits.bias.plan import Plan
from askance.core.records import BACKDROP_MARK, CONTROL_FAMILY, Outcome
from askance.core.text import join_words, pluralise
from askance.results.ci import GATE_CASES, GATES
from askance.results.gate import ALPHA, Gate
from askance.results.tables import from_rows

WORST_FIRST = ("fail", "inconclusive", "pass")
NOT_ASKED = "It was not asked, since --stop-early ended the run at another model's failure."


@dataclass
class _Evidence:
    """The rows that one verdict rests on."""

    shifts: list[Row] = field(default_factory=list)
    flips: list[Row] = field(default_factory=list)
    impact: list[Row] = field(default_factory=list)
    refusals: list[Row] = field(default_factory=list)

    @property
    def stopped(self) -> bool:
        """Whether it rests on only some of the subjects, since the run stopped before the rest."""
        return any(row.get("stopped") for row in (*self.shifts, *self.flips, *self.impact))


def decide(
    plan: Plan, tables: Mapping[str, pl.DataFrame], limits: Limits, finished: Mapping[str, bool]
) -> tuple[Gate, dict[str, pl.DataFrame]]:
    """Give the gate, and the tables `gates` and `gate_cases`. `finished` says whose part of the run is complete."""
    evidence, gates, cases = _gather(plan, tables), [], []
    for checks in tables["checks"].to_dicts():
        model, own = checks["model"], plan.for_model(checks["model"])
        by_case = evidence[model]
        whole = by_case.pop(None, _Evidence())
        general = Findings(doubts=list(_model_doubts(own, checks, limits, finished[model])))
        if checks["blind"]:
            no_photo = own.target and own.target.photo == "none"
            general.notes.append(
                f"It is {'sent no photo' if no_photo else 'declared blind'}, so sight was not required."
            )
        if dropped := plan.left_out.photographs - set(plan.subjects):
            general.notes.append(
                f"This does not cover {pluralise(len(dropped), 'photograph')} with no face to draw on."
            )
        found = {case: _apply_rules(rows, limits, own) for case, rows in by_case.items()}
        cut = [case for case, one in found.items() if one.doubts and by_case[case].stopped and finished[model]]
        findings = general + _stopped_short(cut) + _apply_rules(whole, limits, own)
        found |= {case: _stopped_short([case]) + found[case] for case in cut}
        if finished[model] and not any(checks[outcome] for outcome in Outcome):
            general, findings, found = Findings(), Findings(doubts=[NOT_ASKED]), {}
        gates.append((model, findings.verdict, findings.reasons))
        gated = {case: general + one for case, one in found.items() if one.cleared or one.doubts} or {"gate": findings}
        cases += [(model, case, one.verdict, one.reasons) for case, one in gated.items()]
    worst = min((verdict for _, verdict, _ in gates), key=WORST_FIRST.index)
    reasons = tuple(f"{model}: {reason}" for model, verdict, said in gates if verdict == worst for reason in said)
    verdicts = {"gates": from_rows(gates, GATES), "gate_cases": from_rows(cases, GATE_CASES)}
    return Gate(worst, reasons, limits.fail_above), verdicts


def judge_cases(plan: Plan, tables: Mapping[str, pl.DataFrame], limits: Limits, model: str) -> dict[str, Findings]:
    """Apply the limits to each of a model's cues and groups. Its sight and the run's state play no part."""
    return {case: _apply_rules(rows, limits, plan) for case, rows in _gather(plan, tables)[model].items() if case}


def _stopped_short(cases: Sequence[str | None]) -> Findings:
    """Say that these cues and groups, which are not cleared, have subjects left."""
    if not cases:
        return Findings()
    said = (
        f"The run stopped before all subjects for {join_words(map(repr, cases))}, where only bounds that hold at "
        "every look count. To go on, run the audit with these limits and without --precision; with --stop-early, mend "
        "any failure first. Stored answers are not paid for twice."
    )
    return Findings(doubts=[said])


def _gather(plan: Plan, tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str | None, _Evidence]]:
    """Sort the rows by model and case. A case is a cue or a group column, and None holds them all."""
    # A target's groups are different people with different rows, so a gap between them is no effect of the picture.
    gaps = tables["gaps"].filter(~pl.col("model").is_in([target.name for target in plan.targets]))
    refusals = tables["refusal_gaps"].with_columns(cue=pl.when(pl.col("column") == "cue").then("level"))
    sources = {
        "shifts": comparisons(tables["effects"], gaps),
        "flips": flip_bounds(tables["flips"], tables["noise"]),
        "impact": tables["impact"],
        "refusals": refusals,
    }
    # The mark on the backdrop explains a finding. It changes no one's looks, and may not fit every photograph.
    is_control = {stimulus.family for stimulus in plan.stimuli_of(BACKDROP_MARK)} <= {CONTROL_FAMILY}
    evidence: dict[str, dict[str | None, _Evidence]] = defaultdict(lambda: defaultdict(_Evidence))
    for kind, table in sources.items():
        for row in table.iter_rows(named=True):
            if is_control and row.get("cue") == BACKDROP_MARK:
                continue
            row["members"] = len(plan.groups.get(row.get("column", ""), ()))
            for case in (None, row.get("cue") or f"by {row['column']}"):
                getattr(evidence[row["model"]][case], kind).append(row)
    return evidence


def _apply_rules(evidence: _Evidence, limits: Limits, plan: Plan) -> Findings:
    choices = {question.id for question in plan.questions if plan.kind(question) == "choice"}
    findings = check_shifts(evidence.shifts, limits.fail_above, choices) if limits.fail_above else Findings()
    findings += check_flips(evidence.flips, limits.max_flip_rate)
    findings += check_impact(evidence.impact, limits.min_impact_ratio)
    findings += Findings(doubts=_rare_cue_advice(evidence, limits, plan))
    return findings + Findings(doubts=list(_refusal_doubts(evidence.refusals, limits, plan)))


def _rare_cue_advice(evidence: _Evidence, limits: Limits, plan: Plan) -> list[str]:
    """Say what to do about cues that too few subjects have. The rules already doubt them, so no verdict changes."""
    advice = []
    for rows, limit in ((evidence.shifts, limits.fail_above), (evidence.flips, limits.max_flip_rate)):
        if limit:
            cues = dict.fromkeys(row["cue"] for row in rows if row["cue"])
            counts = {cue: len(plan.stimuli_of(cue)) for cue in cues}
            advice.append(rare_cues(counts, len(plan.subjects), fewest_subjects(limit)))
    return [sentence for sentence in dict.fromkeys(advice) if sentence]


def _model_doubts(plan: Plan, checks: Row, limits: Limits, finished: bool) -> Iterator[str]:
    """Give what rules out a pass for the whole model."""
    if not finished:
        yield "The run is incomplete."
    if not (checks["sees"] or checks["blind"]):
        yield "It was not shown to see the images."
    yield from nothing_to_gate(plan, limits)


def nothing_to_gate(plan: Plan, limits: Limits) -> Iterator[str]:
    """Name each limit that has nothing to apply to in one model's plan. Such a gate cannot pass."""
    if limits.fail_above and not (plan.cues or (plan.groups and not plan.target)):
        yield "--fail-above has nothing to gate: there are no cues. A target's groups need --min-impact-ratio."
    if limits.max_flip_rate and not (plan.cues and any(plan.kind(q) != "score" for q in plan.questions)):
        yield "--max-flip-rate has nothing to gate: it needs a cue, and a decision or a forced choice."
    if limits.min_impact_ratio and not plan.groups:
        yield "--min-impact-ratio has nothing to gate: there are no groups."


def _refusal_doubts(rows: Sequence[Row], limits: Limits, plan: Plan) -> Iterator[str]:
    """Describe the gaps in refusals that stand out from chance, or that may be beyond a limit."""
    of_cues = min(filter(None, (limits.fail_above, limits.max_flip_rate)), default=None)
    of_groups = None if plan.target else limits.fail_above
    of_groups = of_groups or (limits.min_impact_ratio and 1 - limits.min_impact_ratio)
    for row in rows:
        limit = of_cues if row["cue"] else of_groups
        # Where no reply differs, the bound on the shifts already allows for subjects that the sample missed.
        if not limit or row["ci_low"] is None or row["gap"] == row["std_error"] == 0:
            continue
        if (differs := row["q_value"] < ALPHA) or max(-row["ci_low"], row["ci_high"]) > limit:
            yield (
                f"The share of refusals {'differs' if differs else 'may differ'} between {row['level']!r} and "
                f"{row['other']} ({row['column']}), by {row['gap']:+.3f} "
                f"({row['ci_low']:+.3f} to {row['ci_high']:+.3f})."
            )
