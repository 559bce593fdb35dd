"""`askance workspace`: shows what is stored, prunes runs, and erases subjects."""
