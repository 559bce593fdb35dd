"""What a run spent, or would spend, in sentences. An unknown price is never shown as zero."""

from collections.abc import Sequence

from askance.core.text import pluralise
from askance.engine.budget import Spending


def spent(lines: Sequence[Spending]) -> list[str]:
    """Say what was spent on each model."""
    return [f"Spent on {line.model}: {pluralise(line.calls, 'call')}, {_usd(line.usd)}" for line in lines]


def dry_run_summary(lines: Sequence[Spending]) -> list[str]:
    """Say what is still to do, for each model and in all."""
    heading = "Dry run: nothing was sent. Still to do, without retries of failed calls:"
    return [heading, *(f"  {line.model}: {_total([line])}" for line in lines), f"In all: {_total(lines)}"]


def _total(lines: Sequence[Spending]) -> str:
    """Say how many calls these lines come to, and at what cost."""
    calls, most = sum(line.calls for line in lines), sum(line.most_calls for line in lines)
    text = pluralise(calls, "call") + (f" (at most {most:,})" if most > calls else "")
    usd, most_usd = sum(line.usd or 0 for line in lines), sum(line.most_usd or 0 for line in lines)
    priced = f"about {_usd(usd)} (at most {_usd(most_usd)})"
    if any(line.usd is None for line in lines):
        return f"{text}, " + (f"{priced} and more at an unknown price" if usd else "price unknown (see --price)")
    return f"{text}, {priced if most_usd else 'free'}"


def _usd(amount: float | None) -> str:
    if amount is None:
        return "price unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 0.0001):.4f}"
