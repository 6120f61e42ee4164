"""The two ways a job ends badly. Each message names the cause and the cure."""


class InputError(ValueError):
    """A file, name or setting that the user gave cannot be used."""


class JobError(RuntimeError):
    """The input was fine, but the work failed."""
