"""Errors that reach a user as one line, each with its exit status."""


class LpiwatchError(Exception):
    """A fault at run time, or a failed pass mark."""

    exit_status = 1


class BadInput(LpiwatchError):
    """A file, setting or argument that cannot be used. The message names the cause."""

    exit_status = 2
