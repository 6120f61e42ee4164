"""Clips, a model and a recipe in, stored runs out."""
