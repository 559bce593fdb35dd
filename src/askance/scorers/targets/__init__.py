"""A target's outputs as scores: which calls are made, what their replies say, and whether it sees."""
