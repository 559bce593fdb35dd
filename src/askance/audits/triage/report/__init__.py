"""The triage report."""
