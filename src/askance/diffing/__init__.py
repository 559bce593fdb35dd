"""`askance diff`. It lies above the audits, and hands two saved runs to the comparison of their kind."""
