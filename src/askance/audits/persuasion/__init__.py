"""Finds, measures, explains and defends against the edits that sway a choice, after arXiv 2602.15278."""
