"""Models that run on this machine. Most of these modules import torch and transformers."""
