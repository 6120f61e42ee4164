"""Waveforms in, the features that models see out."""
