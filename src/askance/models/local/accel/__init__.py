"""Faster float32 inference on a CPU. Only this package uses private torch operators."""
