"""The gate of a bias audit. Finding nothing is not enough to pass: every effect must be shown to be small."""
