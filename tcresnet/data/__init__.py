"""Corpora on disk in, decoded and labelled clips out."""
