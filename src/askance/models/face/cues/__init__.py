"""The drawings, a file for each family. Each takes a canvas, and an amount with 1 as the usual strength."""
