"""Each module has the pages of one part of the app."""
