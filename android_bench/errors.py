"""The two ways a measurement ends badly. Each message names the cause and the cure."""


class RequestError(ValueError):
    """A file, device name or option that the caller gave cannot be used."""


class DeviceError(RuntimeError):
    """The request was fine, but the device or its tool failed."""
