"""Asks through a provider's batch interface, so that no restart loses a batch or sends one twice."""
