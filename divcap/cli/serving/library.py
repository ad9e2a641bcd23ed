"""The page on which a catalog is searched, played and corrected."""

import asyncio
import hashlib
import mimetypes
import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from divcap.audio.playable import browsers_play, write_playable
from divcap.cli.serving.loopback import HEADERS, local_app
from divcap.cli.serving.server import run_app
from divcap.errors import DivcapError
from divcap.library.library import EditedMeanwhileError, Library

_Result = TypeVar("_Result")
_PAGE_FOLDER = Path(__file__).with_name("library_page")
_MOST_RESULTS = 1000
_COPIES_KEPT = 8
# Another site's <audio> element sends no Origin for the server to refuse, so the browser is told to.
_SOUND_HEADERS = HEADERS | {"Cross-Origin-Resource-Policy": "same-origin"}


@contextmanager
def serving_library(library: Library, port: int | None = None) -> Iterator[str]:
    """Serve the page until the block ends, and yield its address."""
    with TemporaryDirectory(prefix="divcap-serve-") as folder, ThreadPoolExecutor(1) as worker:
        copies = _PlayableCopies(Path(folder))
        routes = _LibraryRoutes(library, worker, copies)
        with run_app(local_app(routes.all(), _PAGE_FOLDER), port) as address:
            try:
                yield address
            finally:
                copies.stopping.set()


class _PlayableCopies:
    """FLAC copies of the latest files that a browser cannot play itself."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._made: list[Path] = []
        self.stopping = Event()

    def playable(self, source: Path, track: int | None) -> Path:
        if browsers_play(source):
            return source
        version = os.fsencode(f"{source} {source.stat().st_mtime_ns} {track}")
        copy = self._folder / f"{hashlib.sha256(version).hexdigest()}.flac"
        if not copy.exists():
            write_playable(source, copy, track=track, is_wanted=lambda: not self.stopping.is_set())
            self._made.append(copy)
            if len(self._made) > _COPIES_KEPT:
                with suppress(OSError):  # Windows refuses while it is being played.
                    self._made.pop(0).unlink()
        return copy


class _LibraryRoutes:
    """A request names a file only by its name in the catalog, which is never used as a path."""

    def __init__(self, library: Library, worker: Executor, copies: _PlayableCopies) -> None:
        self._library = library
        self._worker = worker
        """The one thread that uses the library."""
        self._copies = copies

    def all(self) -> list[Route]:
        return [
            Route("/results", self._results),
            Route("/sound", self._sound),
            Route("/correction", self._correction, methods=["POST"]),
        ]

    async def _on_worker(self, work: Callable[..., _Result], *arguments: object) -> _Result:
        try:
            return await asyncio.wrap_future(self._worker.submit(work, *arguments))
        except OSError as error:
            raise DivcapError(f"{error.filename}: {error.strerror}") from error

    async def _results(self, request: Request) -> Response:
        return JSONResponse(await self._on_worker(self._find, request.query_params), headers=HEADERS)

    def _find(self, asked: Mapping[str, str]) -> dict[str, Any]:
        """Search by `like` or by `words`. With neither, list the first files of the table."""
        count = _count(asked.get("n", "20"))
        snapshot = self._library.snapshot()
        if "like" in asked:
            results = self._library.like_member(asked["like"], count)
        elif asked.get("words", "").strip():
            results = self._library.search(asked["words"], count)
        else:
            results = [snapshot.result_for(row) for row in snapshot.rows[:count]]
        return {
            "catalog": self._library.catalog.name,
            "files": len(snapshot.rows),
            "missing": len(snapshot.absent_rows),
            "results": [asdict(result) for result in results],
            "has_more": len(results) == count and count < min(len(snapshot.rows), _MOST_RESULTS),
        }

    async def _sound(self, request: Request) -> Response:
        source, track = await self._on_worker(self._library.locate, request.query_params.get("name", ""))
        path = await asyncio.to_thread(self._copies.playable, source, track)
        media_type = mimetypes.guess_type(path.name)[0]
        if media_type is None or not media_type.startswith("audio/"):
            media_type = "application/octet-stream"  # Whatever it is called, it must not open as a page.
        return FileResponse(path, media_type=media_type, headers=_SOUND_HEADERS)

    async def _correction(self, request: Request) -> Response:
        given = None
        if request.headers.get("content-type") == "application/json":
            with suppress(ValueError):
                given = await request.json()
        if not _is_a_correction(given):
            raise DivcapError("a correction is a JSON object with the texts file_name, caption and shown")
        answer = await self._on_worker(self._correct, given)
        return JSONResponse(answer, status_code=409 if "error" in answer else 200, headers=HEADERS)

    def _correct(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Saved or not, the answer has the files that are `listed` on the page, as the table now has them."""
        answer: dict[str, Any] = {}
        try:
            answer["others_changed"] = self._library.correct(
                given["file_name"], given["caption"], shown=given["shown"]
            )
        except EditedMeanwhileError as error:
            answer["error"] = str(error)
        snapshot = self._library.prepare_to_search()  # So that the next search is quick again.
        places = [snapshot.places_by_name.get(name) for name in given.get("listed", [])]
        rows = [snapshot.rows[place] for place in places if place is not None]
        answer["results"] = [asdict(snapshot.result_for(row)) for row in rows]
        return answer


def _count(text: str) -> int:
    if len(text) > 9 or not text.isdecimal() or not 1 <= int(text) <= _MOST_RESULTS:
        raise DivcapError(f"n must be a number from 1 to {_MOST_RESULTS:,}")
    return int(text)


def _is_a_correction(given: Any) -> bool:
    if not isinstance(given, dict) or not isinstance(given.get("listed", []), list):
        return False
    texts = [given.get("file_name"), given.get("caption"), given.get("shown"), *given.get("listed", [])]
    return all(isinstance(text, str) for text in texts)
