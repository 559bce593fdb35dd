"""Makes edits of photographs and checks them, for `askance stimuli` and `askance bias`."""
