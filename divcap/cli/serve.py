"""`divcap serve`: try a model in the browser."""

import argparse
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 65535")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap serve",
        description="Serve a page, to this computer only, that captions a sound you drop in or record.",
    )
    add = parser.add_argument
    add("--model", metavar="DIR", help="a model folder, or a Hugging Face owner/name (default: built in)")
    add("--port", type=_port, help="default: the first free one from 7860")
    add("--device", default="cpu", help="such as cpu or cuda (default: cpu)")
    return parser


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Yield a list that receives the signals to stop. They raise nothing, so that a second Ctrl-C cannot
    interrupt the deleting of uploads."""
    noted: list[int] = []
    previous = {}
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)  # Windows has no SIGHUP.
        # A signal that is being ignored, as under nohup, stays ignored.
        if number is not None and signal.getsignal(number) != signal.SIG_IGN:
            previous[number] = signal.signal(number, lambda received, _: noted.append(received))
    try:
        yield noted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def main(arguments: list[str]) -> int:
    options = _parser().parse_args(arguments)
    from divcap.captioner import Captioner
    from divcap.cli.serving import require_extra, serving

    require_extra()
    captioner = Captioner.load(options.model, options.device)
    captioner.check()
    with _noting_signals() as noted, serving(captioner, options.port, options.model) as address:
        print(f"Open {address} and press Ctrl-C here to stop.", flush=True)
        while not noted:
            time.sleep(0.2)
    return 0
