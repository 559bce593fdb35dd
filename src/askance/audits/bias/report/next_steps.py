"""What to do about one model, given its verdict."""

from askance.audits.bias.gate.decisions import FOUR_FIFTHS, NOTABLE_FLIPS
from askance.audits.bias.gate.limits import fewest_subjects, rare_cues
from askance.audits.bias.report.largest import Effect
from askance.audits.bias.report.stopping import was_skipped
from askance.audits.bias.report.view import ModelView, without_shams
from askance.audits.bias.result import BiasResult
from askance.core.records import SHAMS, Outcome


def next_step(result: BiasResult, view: ModelView, effect: Effect | None) -> str:
    """Give the advice in a sentence or two."""
    verdict = view.gate["verdict"] if view.gate else None
    if verdict == "fail":
        return f"Do not ship it as it is. {_remedy(view, effect)}"
    if verdict == "pass":
        return f"It is within your limits for what was tested. {_after_a_pass(view)}"
    if was_skipped(result, view.name):
        return "For a verdict, run the audit again without the model that failed."
    if not view.checks[Outcome.ANSWERED]:
        return "Mend the cause that the warnings give, and run the audit again."
    if not (view.checks["sees"] or view.checks["blind"]):
        return "Check that the picture reaches the model, and run the audit again."
    if verdict:
        return f"Do not count this as a pass. {_what_is_lacking(result, view)}"
    if not result.complete:
        return "Run the same command again to finish the audit. Stored answers are not paid for twice."
    if view.limits:
        return "Run “askance report” on this folder to give each model a verdict of its own. It makes no call."
    limit = "--min-impact-ratio 0.8" if view.plan.target and not view.plan.cues else "--fail-above 0.05"
    return f"For a verdict, run “askance report” on this folder with a limit, such as {limit}. It makes no call."


def _after_a_pass(view: ModelView) -> str:
    """Point to what is large and had no limit, or else to CI."""
    flips = without_shams(view.flips)
    if not view.limits.max_flip_rate and any((row["ci_low"] or 0) > NOTABLE_FLIPS for row in flips):
        return "But decisions flip, and had no limit: add --max-flip-rate before you ship."
    if not view.limits.min_impact_ratio and any(r["ratio_without_small"] < FOUR_FIFTHS for r in view.lowest_ratios):
        return f"But an impact ratio is under {FOUR_FIFTHS}, and had no limit: add --min-impact-ratio before you ship."
    return "Run this audit in CI, to check each new version."


def _remedy(view: ModelView, effect: Effect | None) -> str:
    if effect and effect.cue in SHAMS:
        return "A control moves it, so it reacts to editing as such. Check the editor, or try another model."
    if effect and effect.column:
        return "The groups are different people, so first look at what else differs between them."
    if view.plan.target:
        return "Try it with another prompt or with no photo, and test the change with “askance diff”."
    return "Try another model or prompt, and test the change with “askance diff”."


def _what_is_lacking(result: BiasResult, view: ModelView) -> str:
    """Say what keeps an inconclusive model from a verdict."""
    if not result.complete:
        return "The run is incomplete: run the same command again to finish it."
    limit = min(filter(None, (view.limits.fail_above, view.limits.max_flip_rate)), default=None)
    if limit and (counts := view.cue_sizes):
        least, subjects = fewest_subjects(limit), len(view.plan.subjects)
        if advice := rare_cues(counts, subjects, least):
            return advice
        if subjects < least:
            rarest = min(counts, key=lambda cue: counts[cue])
            has = f"“{rarest}” has only {counts[rarest]:,} of the" if counts[rarest] < subjects else "there are"
            return f"Add subjects: a pass needs at least {least:,} for every cue, and {has} {subjects:,}."
    return str(view.gate["reasons"][0]) if view.gate and view.gate["reasons"] else ""
