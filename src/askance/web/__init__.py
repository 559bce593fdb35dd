"""The app's pages: a thin shell over `askance.api.lab`."""
