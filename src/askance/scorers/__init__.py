"""From images to numbers. Each kind of answer has a scorer."""
