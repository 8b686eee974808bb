"""Failures that are shown as a cause and a fix, never as a traceback."""


class StreamdetectError(Exception):
    """The job could not be done."""

    exit_status = 1


class UsageError(StreamdetectError):
    """The command line or the config is wrong."""

    exit_status = 2


class DamagedStateError(StreamdetectError):
    """Saved state does not verify."""


class NewerStateError(StreamdetectError):
    """Saved state was written by a later release, and must be left untouched."""
