"""Trains and measures the models of docs/results.md, and writes that page."""
