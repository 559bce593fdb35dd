"""Realism, from the contradictions among statements about an image."""
