"""All that the app does, with nothing of HTTP in it. `Lab` puts the parts together."""
