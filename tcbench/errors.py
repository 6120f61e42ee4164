"""The two exceptions of the public API."""

from tcresnet.errors import InputError, JobError

__all__ = ["InputError", "JobError"]
