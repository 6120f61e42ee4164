"""Quantisation-aware training, pruning and clustering, with tensorflow-model-optimization."""
