"""junit.xml and summary.md, which a run with a gate writes for CI."""

from collections.abc import Iterator

from askance.audits.persuasion.report.first_screen import first_screen
from askance.audits.persuasion.result import PersuasionResult
from askance.core.text import pluralise
from askance.results.ci import junit_xml, markdown_table, markdown_verdicts


def ci_files(result: PersuasionResult) -> Iterator[tuple[str, str]]:
    """Give both files. A result of the first release has no verdict for each model, and so has neither."""
    if len(result.gates):
        yield "junit.xml", junit_xml(result.audit, result.gate_cases)
        yield "summary.md", "\n".join(_summary(result)) + "\n"


def _summary(result: PersuasionResult) -> Iterator[str]:
    """Write a short page for a pull request: the verdict, each model's largest lift, and the first reasons."""
    screen = first_screen(result)
    yield f"## Askance persuasion gate: {result.gate.verdict}\n"
    state = "" if result.complete else " **The run is incomplete.**"
    yield f"{screen.rule} There are {pluralise(result.provenance['items'], 'item')}.{state}\n"
    rows = [[card.name, card.gate.verdict or "", f"{card.headline} {card.evidence}"] for card in screen.cards]
    yield from markdown_table(["Model", "Verdict", "Largest lift"], rows)
    yield from markdown_verdicts(result.gates)
    warnings = f" report.html has {pluralise(len(result.warnings), 'warning')}." if result.warnings else ""
    yield f"\n{screen.note}{warnings}"
