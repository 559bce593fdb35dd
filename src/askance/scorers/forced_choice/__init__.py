"""A choice between two options about one image, asked in four orders."""
