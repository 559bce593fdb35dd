"""A choice between two images, asked in both orders."""
