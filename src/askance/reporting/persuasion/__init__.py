"""The report of a persuasion audit."""
