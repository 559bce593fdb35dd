"""Sorts a folder of images so that those worth a look come first."""
