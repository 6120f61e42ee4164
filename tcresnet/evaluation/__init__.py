"""Predictions in, metrics and their uncertainty out."""
