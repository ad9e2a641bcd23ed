"""A web application that answers only its own page, on this computer."""

from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from divcap.errors import DivcapError

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src 'self' blob:",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}
PAGE_FOLDER = Path(__file__).with_name("page")
_SHARED_BY_ALL_PAGES = ("style.css", "dom.js")
# Windows can register other types for these, and a browser then refuses the script.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}


def local_app(routes: Sequence[Route], page_folder: Path) -> Starlette:
    """Serves the routes and the page's files. A `DivcapError` becomes status 400, with `{"error": …}`."""
    files = {f"/{name}": PAGE_FOLDER / name for name in _SHARED_BY_ALL_PAGES}
    files |= {f"/{file.name}": file for file in page_folder.iterdir() if file.suffix in _MEDIA_TYPES}
    files["/"] = page_folder / "index.html"

    async def send_file(request: Request) -> Response:
        file = files[request.url.path]
        return FileResponse(file, media_type=_MEDIA_TYPES[file.suffix], headers=HEADERS)

    file_routes = [Route(address, send_file) for address in files]
    return Starlette(
        routes=[*file_routes, *routes],
        middleware=[
            # A site could otherwise point its own name at this computer.
            Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
            Middleware(_OwnPageOnly),
        ],
        exception_handlers={DivcapError: _refusal, ClientDisconnect: _refusal},
    )


class _OwnPageOnly:
    """Refuses what another site's page sends. A browser names that site; other programs name none."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        origin = headers.get("origin")
        if origin is None or origin == f"http://{headers.get('host')}":
            await self._app(scope, receive, send)
        else:
            refusal = JSONResponse({"error": "only divcap's own page may use this server"}, status_code=403)
            await refusal(scope, receive, send)


async def _refusal(_: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, status_code=400)
