"""The findings, charts and pages of a realism audit."""
