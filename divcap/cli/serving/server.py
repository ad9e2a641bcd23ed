"""Runs the page's server on loopback, in a thread."""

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

from divcap.captioner import Captioner
from divcap.cli.serving.uploads import Uploads
from divcap.errors import DivcapError

HOST = "127.0.0.1"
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
    for number in _PORTS if port is None else [port]:
        try:
            return socket.create_server((HOST, number))
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise DivcapError(
                    f"cannot listen on port {number} ({error.strerror}); choose another with --port"
                ) from error
    raise DivcapError(f"ports {_PORTS[0]} to {_PORTS[-1]} are all in use; choose another with --port")


@contextmanager
def serving(captioner: Captioner, port: int | None = None, name: str | None = None) -> Iterator[str]:
    """Serve until the block ends, and yield the address. Uploads are then deleted.

    Args:
        name: What the page calls the model. Without one, it is the built-in model.
    """
    require_extra()
    import uvicorn

    from divcap.cli.serving.routes import Routes

    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="divcap-serve-") as folder,
        ThreadPoolExecutor(1) as worker,
    ):
        uploads = Uploads(Path(folder))
        app = Routes(captioner, name, uploads, worker).app()
        config = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", workers=1)
        config.timeout_graceful_shutdown = 0  # From Python 3.12, even a forced exit waits for an open upload.
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)

        def while_serving(_: logging.LogRecord) -> bool:
            """Requests that are cut off by stopping are no errors."""
            return not server.should_exit

        log = logging.getLogger("uvicorn.error")
        log.addFilter(while_serving)
        thread.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = server.force_exit = True
            uploads.clear()
            thread.join()
            log.removeFilter(while_serving)
