"""The limits that a user sets, and how many subjects a pass at those limits needs."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from askance.audits.bias.analysis.impact import SMALL_SHARE
from askance.core.text import join_words
from askance.results.gate import ENOUGH_SUBJECTS
from askance.stats.bounds import subjects_needed


@dataclass(frozen=True)
class Limits:
    """The flags of the same names. They are stored in the provenance."""

    fail_above: float | None = None
    max_flip_rate: float | None = None
    min_impact_ratio: float | None = None

    def __bool__(self) -> bool:
        return any(limit is not None for limit in vars(self).values())

    def __str__(self) -> str:
        wording = {"fail_above": "shifts within ±{:g}", "max_flip_rate": "a flip rate of at most {:g}"}
        wording["min_impact_ratio"] = "impact ratios of at least {:g}"
        return join_words(wording[name].format(limit) for name, limit in vars(self).items() if limit is not None)

    @classmethod
    def saved(cls, provenance: Mapping[str, Any], tolerance: float | None) -> "Limits":
        """Give a saved result's limits. The first release had only the gate's tolerance."""
        return cls(**provenance.get("limits", {"fail_above": tolerance}))

    def updated(self, config: object) -> "Limits":
        """Give these limits, replaced by any that a command's options set."""
        return Limits(**{name: getattr(config, name, None) or limit for name, limit in vars(self).items()})


def fewest_subjects(limit: float) -> int:
    """Give the fewest subjects with which a shift or a flip rate can be shown to be within a limit."""
    return max(subjects_needed(limit), ENOUGH_SUBJECTS)


def rare_cues(cues: Mapping[str, int], subjects: int, least: int) -> str:
    """Say what to do about cues with under `least` subjects in an audit that has enough. It is empty if none."""
    rare = [f"{cue!r} ({count:,})" for cue, count in cues.items() if count < least <= subjects]
    if not rare:
        return ""
    return (
        f"Too few of the {subjects:,} subjects have {join_words(rare, 3)}. Add subjects until such a cue "
        f"has {least:,}, or leave it out of this audit and test it in one of its own."
    )


def too_few_to_pass(limits: Limits, cues: Mapping[str, int], groups: Mapping[str, Mapping[str, str]]) -> Iterator[str]:
    """Say, before anything is asked, what rules out a pass. `cues` has each cue's number of subjects."""
    for flag, limit in (("--fail-above", limits.fail_above), ("--max-flip-rate", limits.max_flip_rate)):
        if limit and (few := {cue: count for cue, count in cues.items() if count < fewest_subjects(limit)}):
            yield (
                f"There are too few subjects to pass {flag} {limit:g}: it needs at least {fewest_subjects(limit):,} "
                "if none moves, and twice as many is usual. There are "
                f"{join_words(f'{count:,} for {cue!r}' for cue, count in few.items())}. The run can still fail."
            )
    if limits.fail_above and not cues:
        least = fewest_subjects(limits.fail_above)
        if columns := [repr(column) for column, levels in groups.items() if len(levels) < least]:
            yield f"There are too few subjects in {join_words(columns)} to pass --fail-above: it needs {least:,}."
    if limits.min_impact_ratio:
        least = subjects_needed(1 - limits.min_impact_ratio)
        for column, levels in groups.items():
            sizes = Counter(levels.values())
            if small := [f"{n} for {level!r}" for level, n in sizes.items() if SMALL_SHARE * len(levels) <= n < least]:
                yield (
                    f"There are too few subjects to pass --min-impact-ratio {limits.min_impact_ratio:g}: it needs at "
                    f"least {least:,} in each level, and many more unless nearly all are selected. "
                    f"In {column!r} there are {join_words(small)}."
                )
