"""Finds keywords in endless audio, and measures how well. Imports no TensorFlow."""
