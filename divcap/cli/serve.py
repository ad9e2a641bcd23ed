"""`divcap serve`: try a model, or search a catalog, in the browser."""

import argparse
import signal
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from divcap.cli.serving import require_extra, serving


def _port(text: str) -> int:
    if not text.isdecimal() or not 1 <= int(text) <= 65_535:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 65535")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap serve",
        description="Serve a page, to this computer only, that captions a sound you drop in or record. "
        "Given a catalog, serve a page on which you search, play and correct its sounds.",
    )
    add = parser.add_argument
    add("catalog", nargs="?", metavar="CATALOG", help="such as library.csv")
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


def _captioning_page(options: argparse.Namespace) -> AbstractContextManager[str]:
    from divcap.captioner import Captioner

    captioner = Captioner.load(options.model, options.device)
    captioner.check()
    return serving(captioner, options.port, options.model)


def _library_page(options: argparse.Namespace) -> AbstractContextManager[str]:
    from divcap.cli.serving.library import serving_library
    from divcap.library.library import Library

    library = Library(options.catalog)
    library.prepare_to_search()  # It can take minutes, and Ctrl-C should stop it at once.
    return serving_library(library, options.port)


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.catalog is not None and (options.model is not None or options.device != "cpu"):
        parser.error("a catalog's page captions nothing, so it takes no --model or --device")
    require_extra()
    page = _captioning_page(options) if options.catalog is None else _library_page(options)
    with _noting_signals() as noted, page as address:
        print(f"Open {address} and press Ctrl-C here to stop.", flush=True)
        while not noted:
            time.sleep(0.2)
    return 0
