"""The errors that reach users as one message, without a traceback."""

from collections.abc import Sequence


class DivcapError(Exception):
    """Bad input or a missing resource. The message names the file and the cause."""

    exit_status = 1


class NotSoundError(DivcapError):
    """No decoder finds any sound in a file."""


class Stopped(DivcapError):
    """A signal ended the run, after its state was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.exit_status = 128 + signal_number  # As a shell reports it.


def name_some(names: Sequence[object], limit: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
