"""One line of what `askance doctor` shows."""

Row = tuple[str, bool, str]
"""A thing's name, whether it is present, and its state."""
