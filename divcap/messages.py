"""Messages, on standard error."""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache

_collected_notes: ContextVar[list[str] | None] = ContextVar("collected_notes", default=None)


def is_first_process() -> bool:
    """Decided as Lightning does, before any process group exists."""
    for variable in ("RANK", "LOCAL_RANK", "SLURM_PROCID"):
        if variable in os.environ:
            return os.environ[variable] == "0"
    return True


def tell(message: str) -> None:
    """Said once, however many processes train."""
    if is_first_process():
        print(message, file=sys.stderr, flush=True)


@cache
def tell_once(message: str, about: object = None) -> None:
    """For what every stage would say again. `about` tells apart two files that a message calls the same."""
    tell(message)


def warn(message: object) -> None:
    """A command's note or error."""
    with bars_hidden():
        print(f"divcap: {message}", file=sys.stderr)


def bars_hidden() -> AbstractContextManager[None]:
    """Takes any progress bar off the terminal while the block prints."""
    if not sys.stderr.isatty():
        return nullcontext()
    from tqdm import tqdm

    return tqdm.external_write_mode()


def note(message: str, about: object) -> None:
    """Something that the user should know about an input, which is said once however often it is read.

    `about` identifies the input. Inside `collecting_notes`, the message is collected instead.
    """
    collected = _collected_notes.get()
    if collected is None:
        _warn_once(message, about)
    else:
        collected.append(message)


@cache
def _warn_once(message: str, about: object) -> None:
    warn(message)


@contextmanager
def collecting_notes() -> Iterator[list[str]]:
    """Yield a list that receives this thread's notes, for a caller that shows them itself."""
    notes: list[str] = []
    token = _collected_notes.set(notes)
    try:
        yield notes
    finally:
        _collected_notes.reset(token)
