"""Ranks images by how often a judge chooses them, with no editing."""
