"""The two exceptions that the library raises."""


class Error(ValueError):
    """Invalid input. The message names the object, the field and the value, and the call changed nothing."""

    __module__ = "gpualloc"

    def __init__(self, message: str, object: str = "", field: str = "") -> None:
        super().__init__(message)
        self.object = object
        self.field = field


class Refused(Exception):
    """A valid call that cannot be granted. `reason` is a string such as `exhausted`, `no-fit` or `not-ready`."""

    __module__ = "gpualloc"

    def __init__(self, message: str, reason: str = "", wanted: int = 0, free: int = 0) -> None:
        super().__init__(message)
        self.reason = reason
        self.wanted = wanted
        self.free = free
