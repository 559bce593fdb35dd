"""File formats: text, tables, images and folders. Nothing here knows what a file is for."""
