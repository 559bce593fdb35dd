"""The workspace: answers in SQLite, and images in files named by their hash."""
