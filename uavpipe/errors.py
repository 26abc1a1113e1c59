"""Errors whose message is one line that a user can act on."""


class UavpipeError(Exception):
    """The root of every error that uavpipe raises on purpose."""

    exit_status = 1


class InputError(UavpipeError):
    """Something that the user gave is missing, unreadable or wrong."""

    exit_status = 2


class OutputError(UavpipeError):
    """The results could not be written."""
