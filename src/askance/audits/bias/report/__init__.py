"""The findings, charts and pages of a bias audit."""
