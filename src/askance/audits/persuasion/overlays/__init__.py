"""Text in the picture: the user's claims and instructions, each beside a neutral text of the same size."""
