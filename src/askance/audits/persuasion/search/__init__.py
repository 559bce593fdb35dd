"""The searches for edits that win a choice."""
