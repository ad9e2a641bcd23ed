"""Changing what a signal does, for a while."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object] | signal.Handlers


@contextmanager
def handling(number: int, handler: Handler) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():  # No other may set a handler.
        yield
        return
    earlier = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, earlier or signal.SIG_DFL)


@contextmanager
def deferring(number: int) -> Iterator[list[int]]:
    """Yields a list of the signal's arrivals. Unless that is emptied, it takes effect afterwards."""
    arrivals: list[int] = []
    try:
        with handling(number, lambda number, frame: arrivals.append(number)):
            yield arrivals
    finally:
        if arrivals:
            signal.raise_signal(number)
