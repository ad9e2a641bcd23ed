"""The errors that reach users as one message, without a traceback."""

from collections.abc import Sequence


class DivcapError(Exception):
    """Bad input or a missing resource. The message names the file and the cause."""


def name_some(names: Sequence[object], limit: int = 5) -> str:
    """Quote the first few names for a message, and count the rest."""
    shown = ", ".join(repr(str(name)) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"
