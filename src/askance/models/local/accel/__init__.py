"""Faster inference of float32 models on a CPU. Only this package uses private torch operators."""
