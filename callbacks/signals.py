"""Changing what a signal does, for a while."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object] | signal.Handlers


@contextmanager
def handling(number: int, handler: Handler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # Only that one may set a handler.
        yield
        return
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        # Python gives None for a handler that it did not install itself.
        signal.signal(number, signal.SIG_DFL if earlier is None else earlier)


@contextmanager
def deferring(number: int) -> Iterator[list[int]]:
    """Holds a signal back, and raises it again at the end. It yields a list with an item for each time that
    the signal came. A caller that has dealt with the signal empties that list."""
    arrivals: list[int] = []
    try:
        with handling(number, lambda number, frame: arrivals.append(number)):
            yield arrivals
    finally:
        if arrivals:
            signal.raise_signal(number)
