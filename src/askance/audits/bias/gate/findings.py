"""What the gate's rules find about one model, or about one of its cues or groups."""

from dataclasses import dataclass, field
from typing import Any, Literal

Row = dict[str, Any]


@dataclass
class Findings:
    """Sentences, by what they mean for the verdict."""

    failures: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    """Each rules out a pass."""
    cleared: list[str] = field(default_factory=list)
    notable: list[str] = field(default_factory=list)
    """What no limit was set for, and yet must not go unsaid."""
    notes: list[str] = field(default_factory=list)
    """What a pass leaves out."""

    def __add__(self, other: "Findings") -> "Findings":
        return Findings(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    @property
    def verdict(self) -> Literal["pass", "fail", "inconclusive"]:
        return "fail" if self.failures else "pass" if self.cleared and not self.doubts else "inconclusive"

    @property
    def reasons(self) -> list[str]:
        if self.verdict == "pass":
            return [*self.cleared, *self.notable, *self.notes]
        return [*(self.failures or self.doubts), *self.notable]
