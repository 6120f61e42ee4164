"""The model families, one a file, and their registry."""
