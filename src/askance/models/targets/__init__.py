"""A system as it is deployed: how it is described, what it is sent, and how its replies are read."""
