"""The findings, charts and page of a ranking."""
