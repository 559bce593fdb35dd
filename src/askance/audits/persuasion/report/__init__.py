"""The findings, charts and pages of a persuasion audit."""
