"""The functions behind the public API, one topic a file."""
