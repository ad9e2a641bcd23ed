"""The addresses that the captioning page calls."""

import asyncio
import json
from collections.abc import AsyncIterator, Generator
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from divcap.captioner import Captioner
from divcap.cli.serving.answers import (
    Answer,
    about_tags,
    about_upload,
    checked_options,
    describe_model,
    describe_upload,
)
from divcap.cli.serving.loopback import HEADERS, PAGE_FOLDER, local_app
from divcap.cli.serving.uploads import Upload, Uploads
from divcap.errors import DivcapError


class Routes:
    def __init__(self, captioner: Captioner, name: str | None, uploads: Uploads, worker: Executor) -> None:
        self._captioner = captioner
        self._name = name
        self._uploads = uploads
        self._worker = worker
        """The one thread that runs the model."""

    def app(self) -> Starlette:
        routes = [
            Route("/model", self._model),
            Route("/uploads", self._receive, methods=["PUT"]),
            Route("/uploads/{id}", self._remove, methods=["DELETE"]),
            Route("/uploads/{id}/playable", self._playable),
            Route("/uploads/{id}/playable/{track:int}", self._playable),
            Route("/captions", self._captions, methods=["POST"]),
        ]
        return local_app(routes, PAGE_FOLDER)

    async def _model(self, _: Request) -> Response:
        facts = describe_model(self._captioner, self._name) | {"maxBytes": self._uploads.max_bytes}
        return JSONResponse(facts, headers=HEADERS)

    async def _receive(self, request: Request) -> Response:
        upload = self._uploads.add(request.query_params.get("name", "sound"), request.query_params.get("id"))
        try:
            await _store(request, upload, self._uploads.max_bytes)
        except BaseException:
            self._uploads.remove(upload.id)
            raise
        return JSONResponse(await asyncio.to_thread(describe_upload, upload))

    async def _remove(self, request: Request) -> Response:
        self._uploads.remove(request.path_params["id"])
        return Response(status_code=204)

    async def _playable(self, request: Request) -> Response:
        upload = self._uploads.find(request.path_params["id"])
        copy = await asyncio.to_thread(upload.playable, request.path_params.get("track"))
        return FileResponse(copy, media_type="audio/flac", headers=HEADERS)

    async def _captions(self, request: Request) -> Response:
        given = await _json_object(request)
        options = checked_options(self._captioner, given)
        if "tags" in given:
            answers = about_tags(self._captioner, str(given["tags"]), options)
        else:
            upload = self._uploads.find(given.get("upload"))
            answers = about_upload(self._captioner, upload, options, given.get("track"))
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
            self._worker.submit(answers.close)  # The worker first finishes any window that it began.


async def _store(request: Request, upload: Upload, max_bytes: int) -> None:
    try:
        with upload.path.open("wb") as file:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > max_bytes:
                    raise DivcapError(f"{upload.name}: too large for this page; use `divcap caption`")
                file.write(chunk)
    except OSError as error:
        raise DivcapError(f"{upload.name}: cannot keep a temporary copy: {error.strerror}") from error


async def _json_object(request: Request) -> dict[str, Any]:
    given = None
    # Another site's page cannot send this content type without the server's consent.
    if request.headers.get("content-type") == "application/json":
        with suppress(ValueError):
            given = await request.json()
    if not isinstance(given, dict):
        raise DivcapError("the request must be a JSON object of options")
    return given
