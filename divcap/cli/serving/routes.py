"""The addresses that the page calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Generator
from concurrent.futures import Executor
from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from divcap.captioner import Captioner
from divcap.cli.serving.answers import Answer, about_tags, about_upload, checked_options, describe
from divcap.cli.serving.uploads import Upload, Uploads
from divcap.errors import DivcapError

MAX_UPLOAD_BYTES = 2**30
_PAGE = Path(__file__).with_name("page")
# Windows can register other types for these, and a browser then refuses the script.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; media-src 'self' blob:",
    "X-Frame-Options": "DENY",
    "Cache-Control": "no-store",
}


class _OwnPageOnly:
    """Refuses what another site's page sends. A browser names that site; other programs name none."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        own = f"http://{headers.get('host')}"
        refusal = JSONResponse({"error": "only divcap's own page may use this server"}, status_code=403)
        await (self._app if headers.get("origin", own) == own else refusal)(scope, receive, send)


class Routes:
    def __init__(self, captioner: Captioner, name: str | None, uploads: Uploads, worker: Executor) -> None:
        self._captioner, self._name, self._uploads = captioner, name, uploads
        self._worker = worker
        """The one thread that runs the model."""

    def app(self) -> Starlette:
        return Starlette(
            routes=[
                Route("/", self._page),
                *(Route(f"/{file.name}", self._page) for file in _PAGE.iterdir() if file.suffix in _TYPES),
                Route("/model", self._model),
                Route("/uploads", self._receive, methods=["PUT"]),
                Route("/uploads/{id}", self._remove, methods=["DELETE"]),
                Route("/uploads/{id}/playable", self._playable),
                Route("/captions", self._captions, methods=["POST"]),
            ],
            middleware=[
                # A site could otherwise point its own name at this computer.
                Middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"]),
                Middleware(_OwnPageOnly),
            ],
            exception_handlers={DivcapError: _refusal, ClientDisconnect: _refusal},
        )

    async def _page(self, request: Request) -> Response:
        file = _PAGE / (request.url.path.removeprefix("/") or "index.html")
        return FileResponse(file, media_type=_TYPES[file.suffix], headers=_HEADERS)

    async def _model(self, _: Request) -> Response:
        facts = describe(self._captioner, self._name) | {"maxBytes": MAX_UPLOAD_BYTES}
        return JSONResponse(facts, headers=_HEADERS)

    async def _receive(self, request: Request) -> Response:
        upload = self._uploads.add(request.query_params.get("name", "sound"), request.query_params.get("id"))
        try:
            await _store(request, upload)
        except BaseException:
            self._uploads.remove(upload.id)
            raise
        return JSONResponse({"id": upload.id})

    async def _remove(self, request: Request) -> Response:
        self._uploads.remove(request.path_params["id"])
        return Response(status_code=204)

    async def _playable(self, request: Request) -> Response:
        copy = await asyncio.to_thread(self._uploads.find(request.path_params["id"]).playable)
        return FileResponse(copy, media_type="audio/flac", headers=_HEADERS)

    async def _captions(self, request: Request) -> Response:
        try:
            given = (
                await request.json() if request.headers.get("content-type") == "application/json" else None
            )
        except ValueError:
            given = None
        if not isinstance(given, dict):
            raise DivcapError("the request must be a JSON object of options")
        options = checked_options(self._captioner, given)
        if "tags" in given:
            answers = about_tags(self._captioner, str(given["tags"]), options)
        else:
            upload = self._uploads.find(given.get("upload"))
            answers = about_upload(self._captioner, upload, options)
        return StreamingResponse(self._lines(request, answers), media_type="application/x-ndjson")

    async def _lines(self, request: Request, answers: Generator[Answer, None, None]) -> AsyncIterator[str]:
        """The model does one window at a time, and only for a page that is still waiting."""
        try:
            while not await request.is_disconnected():
                answer = await asyncio.wrap_future(self._worker.submit(next, answers, None))
                if answer is None:
                    return
                yield json.dumps(answer) + "\n"
        finally:
            self._worker.submit(answers.close)  # After the window that may still be in hand.


async def _store(request: Request, upload: Upload) -> None:
    try:
        with upload.path.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > MAX_UPLOAD_BYTES:
                    raise DivcapError(f"{upload.name}: too large for this page; use `divcap caption`")
                file.write(chunk)
    except OSError as error:
        raise DivcapError(f"{upload.name}: cannot keep a temporary copy: {error.strerror}") from error


async def _refusal(_: Request, error: Exception) -> Response:
    return JSONResponse({"error": str(error)}, status_code=400)
