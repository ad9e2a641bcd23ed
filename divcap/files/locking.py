"""One process at a time makes a file or a folder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from divcap.errors import DivcapError
from divcap.files.atomic import writing
from divcap.messages import tell


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock on `path` during the block. The system frees the lock of a process that dies.

    If another process holds it, wait for that one, or with `wait=False` refuse.
    """
    absolute = path.absolute()
    lock = FileLock(absolute.with_name(f".{absolute.name}.lock"))
    with ExitStack() as held:
        with writing(path):
            try:
                held.enter_context(lock.acquire(timeout=1))
            except Timeout:
                if not wait:
                    raise DivcapError(f"{path}: another process is writing it") from None
                tell(f"{path}: waiting for another process that is writing it")
                held.enter_context(lock.acquire())
        yield
