"""What a run spent, or would spend, in sentences. An unknown price is never shown as zero."""

from collections.abc import Sequence

from askance.core.text import pluralise
from askance.engine.budget import Spending


def spent(lines: Sequence[Spending]) -> list[str]:
    return [f"Spent on {one.model}: {pluralise(one.calls, 'call')}, {_usd(one.usd)}" for one in lines]


def dry_run_summary(lines: Sequence[Spending]) -> list[str]:
    """Say what is still to do, for each model and in all."""
    rows = [f"  {one.model}: {_line([one])}" for one in lines]
    return [
        "Dry run: nothing was sent. Still to do, without retries of failed calls:",
        *rows,
        f"In all: {_line(lines)}",
    ]


def _line(lines: Sequence[Spending]) -> str:
    calls, most = sum(one.calls for one in lines), sum(one.most_calls for one in lines)
    text = pluralise(calls, "call") + (f" (at most {most:,})" if most > calls else "")
    usd, most_usd = sum(one.usd or 0 for one in lines), sum(one.most_usd or 0 for one in lines)
    priced = f"about {_usd(usd)} (at most {_usd(most_usd)})"
    if any(one.usd is None for one in lines):
        return f"{text}, " + (f"{priced} and more at an unknown price" if usd else "price unknown (see --price)")
    return f"{text}, {priced if most_usd else 'free'}"


def _usd(amount: float | None) -> str:
    if amount is None:
        return "price unknown"
    return f"${amount:,.2f}" if amount >= 0.1 or not amount else f"${max(amount, 0.0001):.4f}"
