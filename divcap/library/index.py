"""The SQLite file beside a catalog. It holds only what can be computed again from the sounds."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from divcap.errors import DivcapError
from divcap.text.captions import FileDescription

INDEX_VERSION = 1
VECTOR_TYPE = np.dtype("<f2")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE files (path BLOB PRIMARY KEY, name TEXT, state TEXT, fingerprint TEXT);
    CREATE INDEX files_by_fingerprint ON files (fingerprint);
    CREATE TABLE sounds (
        fingerprint TEXT PRIMARY KEY, settings TEXT,
        captions TEXT, heard TEXT, confidence REAL, seconds REAL, embedding BLOB
    );
    CREATE TABLE sentences (text TEXT PRIMARY KEY, vector BLOB);
    CREATE TABLE neighbours (digest TEXT PRIMARY KEY, places BLOB);
    PRAGMA user_version = {INDEX_VERSION};
    COMMIT;
"""
_SECONDS_TO_WAIT_FOR_A_WRITER = 60


class IndexedFile(NamedTuple):
    path: str
    """The absolute path."""
    name: str
    """What the table calls it."""
    state: str
    """Its size and times. While they stay the same, so does the fingerprint."""
    fingerprint: str
    """Blank for a file that is not sound."""


def index_path(catalog: Path) -> Path:
    catalog = catalog.resolve()
    return catalog.with_name(f"{catalog.name}.index")


@contextmanager
def open_index(catalog: Path | None, *, create: bool = False) -> Iterator["SoundIndex"]:
    """Without a catalog, the index is in memory. Each write is a transaction, so a kill damages nothing."""
    path = None if catalog is None else index_path(catalog)
    if path is not None and not create and not path.exists():
        raise DivcapError(
            f"{catalog}: has no index beside it. `divcap caption FOLDER --format catalog -o {catalog}` "
            "builds one, and keeps your edits"
        )
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=_SECONDS_TO_WAIT_FOR_A_WRITER)) as database:
            _prepare(database, path)
            yield SoundIndex(database, Path.cwd() if path is None else path.parent)
    except sqlite3.OperationalError as error:
        raise DivcapError(f"{path}: cannot be used: {error}") from error
    except sqlite3.DatabaseError as error:
        raise _damaged(path, error) from error


def _prepare(database: sqlite3.Connection, path: Path | None) -> None:
    [version] = database.execute("PRAGMA user_version").fetchone()
    if version > INDEX_VERSION:
        raise DivcapError(
            f"{path}: has format version {version}, and this divcap reads up to {INDEX_VERSION}; "
            "upgrade divcap, or delete the index and update the catalog"
        )
    if version == 0:
        if database.execute("SELECT name FROM sqlite_master").fetchone():
            raise _damaged(path, "it has no format version")
        database.executescript(_SCHEMA)


def _damaged(path: Path | None, cause: object) -> DivcapError:
    return DivcapError(
        f"{path}: is damaged, or is not a catalog's index ({cause}). Move it away and update the catalog, "
        "which builds a new one; your edits are all in the table"
    )


class SoundIndex:
    def __init__(self, database: sqlite3.Connection, folder: Path) -> None:
        self._database = database
        # Paths under this folder are stored without it, so that the whole library can be moved.
        self._folder = os.path.join(folder, "")  # noqa: PTH118 (Path is slow for many thousands of files)

    # Files

    def files(self) -> dict[str, IndexedFile]:
        """Every file that the index knows, keyed by its absolute path."""
        files = map(self._file_from, self._database.execute("SELECT * FROM files"))
        return {file.path: file for file in files}

    def files_with(self, fingerprint: str) -> list[IndexedFile]:
        rows = self._database.execute("SELECT * FROM files WHERE fingerprint = ?", [fingerprint])
        return [self._file_from(row) for row in rows]

    def put_files(self, files: Iterable[IndexedFile]) -> None:
        rows = [(self._stored_path(file.path), file.name, file.state, file.fingerprint) for file in files]
        self._write("REPLACE INTO files VALUES (?, ?, ?, ?)", rows)

    def forget_files(self, paths: Iterable[str]) -> None:
        self._write("DELETE FROM files WHERE path = ?", [(self._stored_path(path),) for path in paths])

    def _stored_path(self, path: str) -> bytes:
        return os.fsencode(path.removeprefix(self._folder))

    def _file_from(self, row: tuple[bytes, str, str, str]) -> IndexedFile:
        path, name, state, fingerprint = row
        return IndexedFile(os.path.join(self._folder, os.fsdecode(path)), name, state, fingerprint)  # noqa: PTH118

    # Sounds, by the fingerprints of their files

    def described_with(self, settings: str) -> set[str]:
        """The fingerprints of the sounds that were heard with this model and these options."""
        rows = self._database.execute("SELECT fingerprint FROM sounds WHERE settings = ?", [settings])
        return {fingerprint for [fingerprint] in rows}

    def settings_of(self, fingerprint: str) -> dict[str, Any]:
        rows = self._database.execute("SELECT settings FROM sounds WHERE fingerprint = ?", [fingerprint])
        row = rows.fetchone()
        return {} if row is None else json.loads(row[0])

    def descriptions(self) -> dict[str, FileDescription]:
        descriptions = {}
        for row in self._database.execute("SELECT * FROM sounds"):
            fingerprint, _, captions, heard, confidence, seconds, stored = row
            embedding = None if stored is None else np.frombuffer(stored, VECTOR_TYPE)
            descriptions[fingerprint] = FileDescription(
                json.loads(captions), json.loads(heard), confidence, seconds, embedding
            )
        return descriptions

    def put_descriptions(self, descriptions: Mapping[str, FileDescription], settings: str) -> None:
        rows = []
        for fingerprint, sound in descriptions.items():
            captions = json.dumps(sound.captions)
            heard = json.dumps(sound.heard)
            embedding = None if sound.embedding is None else sound.embedding.astype(VECTOR_TYPE).tobytes()
            rows.append((fingerprint, settings, captions, heard, sound.confidence, sound.seconds, embedding))
        self._write("REPLACE INTO sounds VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def keep_only_sounds(self, fingerprints: Collection[str]) -> None:
        stored = self._database.execute("SELECT fingerprint FROM sounds").fetchall()
        unused = [row for row in stored if row[0] not in fingerprints]
        self._write("DELETE FROM sounds WHERE fingerprint = ?", unused)

    # What searching and spreading have computed

    def sentence_vectors(self, texts: Collection[str]) -> dict[str, np.ndarray]:
        """The stored vector of each of these texts that has one."""
        rows = self._database.execute("SELECT * FROM sentences")
        return {text: np.frombuffer(vector, VECTOR_TYPE) for text, vector in rows if text in texts}

    def cache_sentence_vectors(self, vectors: Mapping[str, np.ndarray]) -> None:
        rows = [(text, vector.astype(VECTOR_TYPE).tobytes()) for text, vector in vectors.items()]
        with self._unless_read_only():
            self._write("REPLACE INTO sentences VALUES (?, ?)", rows)

    def neighbours(self, digest: str) -> np.ndarray | None:
        """Each sound's neighbours in one flat array, if they were found for embeddings with this digest."""
        row = self._database.execute("SELECT places FROM neighbours WHERE digest = ?", [digest]).fetchone()
        return None if row is None else np.frombuffer(row[0], "<i4")

    def cache_neighbours(self, digest: str, places: np.ndarray) -> None:
        with self._unless_read_only(), self._database:
            self._database.execute("DELETE FROM neighbours")
            self._database.execute(
                "INSERT INTO neighbours VALUES (?, ?)", [digest, places.astype("<i4").tobytes()]
            )

    @contextmanager
    def _unless_read_only(self) -> Iterator[None]:
        """A library on a read-only drive can still be searched."""
        try:
            yield
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_READONLY"):
                raise

    def _write(self, statement: str, rows: list[Any]) -> None:
        if rows:
            with self._database:
                self._database.executemany(statement, rows)
