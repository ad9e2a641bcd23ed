"""Spares a command the time that Python's garbage collector would spend on torch's objects."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Keep the garbage collector away from the objects that the block makes, which live until the exit.

    It would otherwise go through all of torch's objects many times during the import, and again at the exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
