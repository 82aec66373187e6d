"""The errors that readers raise. They give only the cause; `read.open_events` adds the file's name."""

from ..errors import EventSSLError


class InvalidFileError(EventSSLError):
    """The file cannot be read as events."""


class NotEventDataError(InvalidFileError):
    """The file is intact, and holds something other than events."""


class UnrecognisedFormatError(InvalidFileError):
    """The file is not in the format that its suffix implies, so it may or may not hold events."""
