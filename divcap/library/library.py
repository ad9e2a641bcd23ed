"""A catalog to search and to correct, from Python, the command line or the page."""

import os
import unicodedata
from os import PathLike
from pathlib import Path, PurePosixPath

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.library.filling import descriptions_of, fill_table
from divcap.library.index import open_index
from divcap.library.rows import CAPTION, STATUS, CatalogRow, tidy
from divcap.library.scanning import fingerprint_of
from divcap.library.searching import CatalogSnapshot, SearchResult
from divcap.library.sentences import SentenceEncoder
from divcap.library.table import CatalogTable, edit_table, read_table
from divcap.messages import warn

_MAX_CAPTION_CHARACTERS = 1000


class EditedMeanwhileError(DivcapError):
    """The caption that a correction would replace is one that its writer has not seen."""


class Library:
    """The sounds of a catalog, which `divcap caption FOLDER --format catalog -o FILE` makes.

    Each call sees the table as it was last saved. Files that are marked as missing are not found.
    """

    def __init__(self, catalog: str | PathLike[str]) -> None:
        self.catalog = Path(catalog)
        self._encoder = SentenceEncoder()
        self._table_state = self._state_of_table()
        self._snapshot = self._read()

    def search(self, query: str, n: int = 10) -> list[SearchResult]:
        """The `n` files that best fit a description in words, the best first."""
        _check_count(n)
        if not isinstance(query, str) or not any(character.isalnum() for character in query):
            raise DivcapError(f"cannot search for {query!r}: give some words")
        snapshot = self.prepare_to_search()
        return snapshot.by_words(query.encode(errors="replace").decode(), n)

    def like(self, example: str | PathLike[str], n: int = 10) -> list[SearchResult]:
        """The `n` other files that sound most like an example, the best first.

        Args:
            example: Any sound file, or the name of one in the catalog, with or without its folders.
        """
        _check_count(n)
        path = Path(example)
        if not os.path.isfile(path):  # noqa: PTH113 (it never raises)
            return self.like_member(self._full_name(path.as_posix()), n)
        snapshot = self._snapshot_with_embeddings()
        fingerprint = fingerprint_of(path)
        if fingerprint in snapshot.space.places:
            likeness = snapshot.space.likeness_to_member(fingerprint)
        else:
            likeness = snapshot.space.likeness_to_embedding(_embedding_of(path))
        with open_index(self.catalog) as index:
            copies = index.files_with(fingerprint)
        itself = {copy.name for copy in copies if Path(copy.path).exists() and path.samefile(copy.path)}
        return snapshot.by_likeness(likeness, n, leave_out=itself)

    # What the page uses. These take a file's name in the catalog, and never a path.

    def prepare_to_search(self) -> CatalogSnapshot:
        """Do the slow part of searching by words: load the sentence model, and read the captions with it."""
        snapshot = self.snapshot()
        if snapshot.rows and snapshot.wording is None:
            self._encoder.load()
            with open_index(self.catalog) as index:
                snapshot.read_wording(self._encoder, index)
        return snapshot

    def like_member(self, name: str, n: int) -> list[SearchResult]:
        snapshot = self._snapshot_with_embeddings()
        fingerprint = self._row(name).fingerprint
        if fingerprint not in snapshot.space.places:
            raise DivcapError(f"{name}: is silent, so nothing sounds like it")
        return snapshot.by_likeness(snapshot.space.likeness_to_member(fingerprint), n, leave_out={name})

    def locate(self, name: str) -> tuple[Path, int | None]:
        """The file, and the sound track that was heard if the user chose one."""
        fingerprint = self._row(name).fingerprint
        with open_index(self.catalog) as index:
            copies = index.files_with(fingerprint)
            track = index.settings_of(fingerprint).get("track")
        for copy in sorted(copies, key=lambda copy: copy.name != name):
            if Path(copy.path).is_file():
                return Path(copy.path), track
        raise DivcapError(f"{name}: is no longer where it was; update the catalog to find it")

    def correct(self, name: str, caption: str, *, shown: str) -> int:
        """Save the user's caption and spread it, and return how many other captions changed.

        Args:
            caption: A blank one takes the file's correction back.
            shown: The caption that the user was looking at. Any other that they have written is not replaced.
        """
        caption = tidy(caption)
        is_unprintable = any(unicodedata.category(character) in ("Cc", "Cs") for character in caption)
        if is_unprintable or len(caption) > _MAX_CAPTION_CHARACTERS:
            raise DivcapError(
                f"a caption must be plain text of at most {_MAX_CAPTION_CHARACTERS:,} characters"
            )

        def edit(table: CatalogTable) -> int:
            descriptions = descriptions_of(table.rows, index)
            rows = [row for row in table.rows if row.name == name and row.fingerprint in descriptions]
            if not rows:
                raise self._not_listed(name)
            row = min(rows, key=lambda row: bool(row[STATUS]))  # A missing file can have had the same name.
            if row.correction not in ("", tidy(shown), caption):
                raise EditedMeanwhileError(
                    f"{name}: not saved, because its caption was changed meanwhile to “{row.correction}”"
                )
            captions_before = {other: other[CAPTION] for other in table.rows if other is not row}
            row.correct(caption)
            fill_table(table, descriptions, index)
            return sum(1 for other, before in captions_before.items() if other[CAPTION] != before)

        with open_index(self.catalog) as index:
            return edit_table(self.catalog, edit)

    def snapshot(self) -> CatalogSnapshot:
        """The catalog in memory, which is read again if the table has been saved since."""
        state = self._state_of_table()
        if state != self._table_state:
            self._snapshot = self._read()
            self._table_state = state
        return self._snapshot

    def _state_of_table(self) -> tuple[int, ...]:
        try:
            status = self.catalog.stat()
        except OSError as error:
            raise DivcapError(f"{self.catalog}: cannot read: {error.strerror}") from error
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read(self) -> CatalogSnapshot:
        table = read_table(self.catalog)
        with open_index(self.catalog) as index:
            snapshot = CatalogSnapshot(table, index)
        unknown = len(table.rows) - len(snapshot.rows) - len(snapshot.absent_rows)
        if unknown:
            message = (
                f"{self.catalog}: its index lacks {unknown:,} of its {len(table.rows):,} files. "
                f"`divcap caption FOLDER --format catalog -o {self.catalog}` adds them, and keeps your edits"
            )
            if not snapshot.rows:
                raise DivcapError(message)
            warn(message)
        return snapshot

    def _snapshot_with_embeddings(self) -> CatalogSnapshot:
        snapshot = self.snapshot()
        if not snapshot.space.places:
            raise DivcapError(
                f"{self.catalog}: searching by example needs sounds that were heard through YAMNet, as the "
                "built-in model hears them, and this catalog has none"
            )
        return snapshot

    def _row(self, name: str) -> CatalogRow:
        snapshot = self.snapshot()
        if name not in snapshot.places_by_name:
            raise self._not_listed(name)
        return snapshot.rows[snapshot.places_by_name[name]]

    def _not_listed(self, name: str) -> DivcapError:
        return DivcapError(f"{name}: {self.catalog} has no such file, or marks it as missing")

    def _full_name(self, name: str) -> str:
        names = self.snapshot().places_by_name
        if name in names:
            return name
        matches = [each for each in names if PurePosixPath(tidy(each)).name == tidy(name)]
        if len(matches) > 1:
            raise DivcapError(f"{name}: could be {name_some(matches)}; give its folder too")
        return matches[0] if matches else name


def _check_count(n: int) -> None:
    if isinstance(n, bool) or not isinstance(n, int | np.integer) or n < 1:
        raise DivcapError(f"the number of results must be a whole number of at least 1, not {n!r}")


def _embedding_of(path: Path) -> np.ndarray:
    from divcap.captioner import Captioner

    [description] = Captioner.load().describe_files([path], n=1)
    if isinstance(description, DivcapError):
        raise description
    if description.embedding is None:
        raise DivcapError(f"{path}: is silent, so nothing sounds like it")
    return description.embedding
