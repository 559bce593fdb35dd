"""The app's pages: a thin shell over `askance.human_review`."""
