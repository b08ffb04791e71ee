"""The failures that users can mend. The command line prints them without a traceback."""


class GfuseError(Exception):
    """The job cannot be done; the message names the cause and the way on. Exit status 1."""


class UsageError(GfuseError):
    """An option or argument is wrong or missing. Exit status 2."""


class UnreadableImage(GfuseError):
    """One image cannot be read. `reason` suits a `status` cell; the message also names the file."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason
