"""Puts what a form sends together with what is stored, so that a tab that is out of date erases nothing.

Beside a field NAME, a form sends `seen-NAME`: the value that the page last knew to be stored.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from askance.human_review.errors import limit_length, translatable

JOIN = "\n\n"
BOTH_KEPT = translatable("This was also changed in another tab. Both texts are kept: reload the page to see them.")
FILED = translatable("A filed report keeps its answers. To change one, write over it.")


@dataclass
class SentAnswers:
    """The fields of one form, and the notices of what was not stored as it was sent."""

    fields: Mapping[str, str]
    filed: bool = False
    notices: list[str] = field(default_factory=list)

    def changed(self, name: str) -> bool:
        """Say whether the auditor changed a field on the page that sent it."""
        return name in self.fields and self.fields[name] != self.fields.get(f"seen-{name}", "")

    def choice(self, name: str, stored: str) -> str:
        """Give the option to store for a choice."""
        return self.fields[name] if self.changed(name) else stored

    def flag(self, name: str, stored: bool) -> bool:
        """Give the state to store for a checkbox, which is not sent when it is off."""
        seen = self.fields.get(f"seen-{name}")
        checked = bool(self.fields.get(name))
        return stored if seen is not None and bool(seen) == checked else checked

    def text(self, name: str, stored: str, most: int) -> str:
        """Give the text to store for a field. If another tab has changed it too, both texts are kept."""
        if not self.changed(name):
            return stored
        typed = limit_length(self.fields[name], most)
        seen = limit_length(self.fields.get(f"seen-{name}", stored), most)
        if stored and not typed and self.filed:
            self.notices.append(FILED)
            return stored
        merged = _merge(stored, seen, typed)
        if merged != typed:
            self.notices.append(BOTH_KEPT)
        return limit_length(merged, most)


def _merge(stored: str, seen: str, typed: str) -> str:
    if typed == seen or stored.endswith(JOIN + typed):
        return stored
    if stored == seen or typed.startswith(stored):
        return typed
    # The two texts were joined before, and this tab goes on with its own part.
    if seen and stored.endswith(JOIN + seen):
        return stored.removesuffix(seen) + typed
    if seen and stored.startswith(seen + JOIN):
        return typed + stored.removeprefix(seen)
    return stored + JOIN + typed
