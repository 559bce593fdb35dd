"""`askance diff` for two persuasion audits."""
