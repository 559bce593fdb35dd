"""`askance import`: judgements that StylisticBias's own code wrote."""
