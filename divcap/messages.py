"""Messages, on standard error."""

import os
import sys
from functools import cache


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
    print(f"divcap: {message}", file=sys.stderr)
