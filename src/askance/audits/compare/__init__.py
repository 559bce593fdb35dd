"""Text-to-image models side by side, after MIRAGE (arXiv 2503.19252 and 2511.21547)."""
