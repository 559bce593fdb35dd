"""The app's back end, with no HTTP in it. `ReviewService` puts the parts together."""
