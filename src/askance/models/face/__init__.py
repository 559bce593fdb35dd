"""Finds a face's mesh in a photograph, and draws cues on it: the editor named `face`."""
