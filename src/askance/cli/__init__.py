"""The command line: a thin shell over the public functions."""

from askance.cli.app import main

__all__ = ["main"]
