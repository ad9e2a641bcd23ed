"""Runs a page's server on loopback, in a thread."""

import errno
import logging
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from divcap.cli.serving.uploads import Uploads
from divcap.errors import DivcapError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from divcap.captioner import Captioner

HOST = "127.0.0.1"
MAX_UPLOAD_BYTES = 2**30
_PORTS = range(7860, 7960)


def require_extra() -> None:
    try:
        import_module("starlette")
        import_module("uvicorn")
    except ImportError as error:
        raise DivcapError(
            f"serving needs divcap's `serve` extra, as in pip install '.[serve]' ({error})"
        ) from error


def _listen(port: int | None) -> socket.socket:
    """On that port, or else on the first free one."""
    numbers = _PORTS if port is None else [port]
    for number in numbers:
        try:
            return socket.create_server((HOST, number))
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise DivcapError(
                    f"cannot listen on port {number} ({error.strerror}); choose another with --port"
                ) from error
    raise DivcapError(f"ports {_PORTS[0]} to {_PORTS[-1]} are all in use; choose another with --port")


@contextmanager
def run_app(app: "ASGIApp", port: int | None = None) -> Iterator[str]:
    """Serve until the block ends, and yield the address."""
    import uvicorn

    config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", workers=1)
    config.timeout_graceful_shutdown = 0  # From Python 3.12, even a forced exit waits for an open upload.
    server = uvicorn.Server(config)

    def is_still_serving(_: logging.LogRecord) -> bool:
        """Requests that are cut off by stopping are no errors."""
        return not server.should_exit

    log = logging.getLogger("uvicorn.error")
    with _listen(port) as listener:
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        log.addFilter(is_still_serving)
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            server.force_exit = True
            thread.join()
            log.removeFilter(is_still_serving)


@contextmanager
def serving(
    captioner: "Captioner",
    port: int | None = None,
    name: str | None = None,
    max_upload_bytes: int = MAX_UPLOAD_BYTES,
) -> Iterator[str]:
    """Serve the captioning page until the block ends, and yield the address. Uploads are then deleted.

    Args:
        name: What the page calls the model. Without one, it is the built-in model.
    """
    require_extra()
    from divcap.cli.serving.routes import Routes

    with TemporaryDirectory(prefix="divcap-serve-") as folder, ThreadPoolExecutor(1) as worker:
        uploads = Uploads(Path(folder), max_upload_bytes)
        with run_app(Routes(captioner, name, uploads, worker).app(), port) as address:
            try:
                yield address
            finally:
                uploads.clear()  # This calls off any copy being made, for which the server would wait.
