"""From stored answers to the tables of a bias audit. Nothing here calls a model."""
