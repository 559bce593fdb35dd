"""Each runner carries out one kind of call, and stores the results as they come."""
