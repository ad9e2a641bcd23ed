"""Brings a catalog up to date with its folders.

Listening, which can take hours, writes only to the index. The table is read again afterwards and replaced in
one step, so the user can edit it meanwhile, and a kill at any moment leaves it whole.
"""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.files.locking import locked
from divcap.files.outputs import Output
from divcap.library.adopting import adopt_rows, claim_if_never_edited, follow_by_length, require_same_model
from divcap.library.filling import fill_table
from divcap.library.following import follow_files
from divcap.library.index import IndexedFile, SoundIndex, index_path, open_index
from divcap.library.model import CatalogModel
from divcap.library.rows import FILE_NAME, FROM_MODEL, MISSING, SOURCE, STATUS, UNREADABLE, CatalogRow
from divcap.library.scanning import FolderScan, scan_inputs
from divcap.library.table import CatalogTable, NotACatalogError, edit_table, read_table
from divcap.text.captions import FileDescription

_SECONDS_BETWEEN_SAVES = 1.0


@dataclass
class CatalogUpdate:
    """What an update did, and what the catalog now holds."""

    table: CatalogTable
    scan: FolderScan
    listened: int
    moved: int
    has_embeddings: bool

    @property
    def missing(self) -> int:
        return sum(1 for row in self.table.rows if row[STATUS] == MISSING)

    @property
    def corrected(self) -> int:
        return sum(1 for row in self.table.rows if row.fingerprint and row.correction)

    @property
    def spread(self) -> int:
        automatic = (row for row in self.table.rows if row.fingerprint and not row.correction)
        return sum(1 for row in automatic if row[SOURCE] != FROM_MODEL and not row.is_inherited)


def update_catalog(
    inputs: Sequence[Path], catalog: Path, model: CatalogModel, *, force: bool = False
) -> CatalogUpdate:
    """`force` replaces a file that is not a catalog. It never discards a catalog's edits."""

    def read(path: Path) -> CatalogTable:
        if path.is_file():
            try:
                return read_table(path)
            except NotACatalogError:
                pass
        Output(path, "caption", force).check(inputs)
        return CatalogTable()

    is_new = not read(catalog).rows  # A table that cannot be used is refused before the long work.
    with locked(index_path(catalog), wait=False):
        with open_index(catalog, create=True) as index:
            updater = _Updater(index, model, catalog, force)
            updater.listen(inputs)
            if updater.files or not is_new:
                update = edit_table(catalog, updater.apply, read)
                updater.prune_index(update.table)
                return update
        index_path(catalog).unlink()
    raise DivcapError(f"{catalog}: not written, because nothing could be captioned")


def describe_once(inputs: Sequence[Path], model: CatalogModel) -> CatalogUpdate:
    """A new catalog in memory, with no file and no index."""
    with open_index(None) as index:
        updater = _Updater(index, model, None, force=False)
        updater.listen(inputs)
        return updater.apply(CatalogTable())


class _Updater:
    def __init__(self, index: SoundIndex, model: CatalogModel, catalog: Path | None, force: bool) -> None:
        self._index = index
        self._model = model
        self._catalog = catalog
        self._force = force
        self._scan = FolderScan()
        self._listened = 0
        self.files: list[IndexedFile] = []
        """The files that are there, and whose sounds the index describes."""

    def listen(self, inputs: Sequence[Path]) -> None:
        """Find the files, and listen to each sound that the index lacks. Copies of a file are heard once."""
        if self._model.input_kind == "tags":
            raise DivcapError("this model reads tags, and a catalog describes files")
        self._scan = scan_inputs(inputs, self._index, self._catalog, self._model.input_kind)
        described = self._index.described_with(self._model.settings)
        unheard = {file.fingerprint: file for file in self._scan.sounds if file.fingerprint not in described}
        errors = self._describe(list(unheard.values())) if unheard else {}
        for file in self._scan.sounds:
            if file.fingerprint in errors:
                message = str(errors[file.fingerprint]).replace(unheard[file.fingerprint].path, file.path)
                self._scan.fail(Path(file.path), message)
                self._scan.unreadable_names.add(file.name)
            else:
                self.files.append(file)
        self._listened = len(unheard) - len(errors)

    def _describe(self, files: list[IndexedFile]) -> dict[str, DivcapError]:
        """Save the descriptions in the index as they come, and return the errors by fingerprint."""
        errors = {}
        unsaved: dict[str, FileDescription] = {}
        saved_at = time.monotonic()
        results = self._model.captioner.describe_files([file.path for file in files], **self._model.options)
        try:
            with closing(results):
                for file, result in zip(progress_bar(files, "Listening", unit="file"), results, strict=True):
                    if isinstance(result, DivcapError):
                        errors[file.fingerprint] = result
                    else:
                        unsaved[file.fingerprint] = result
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                        self._index.put_descriptions(unsaved, self._model.settings)
                        unsaved.clear()
                        saved_at = time.monotonic()
        finally:
            self._index.put_descriptions(unsaved, self._model.settings)
        return errors

    def apply(self, table: CatalogTable) -> CatalogUpdate:
        """Give each file its row, and fill in the table."""
        descriptions = self._index.descriptions()
        files = follow_files(table.rows, self.files)
        lost_rows = [row for row in table.rows if row not in files]
        files |= follow_by_length(lost_rows, self._files_without_rows(files), descriptions)

        without_records = {row: file for row, file in files.items() if not row.fingerprint}
        if without_records and self._catalog is not None:
            claim_if_never_edited(self._catalog, list(without_records))
        adopt_rows(without_records, table.rows, descriptions, self._model)
        if not self._force:
            require_same_model(self._catalog, list(without_records))

        moved = sum(1 for row, file in files.items() if row.name != file.name)
        for file in self._files_without_rows(files):
            files[table.add_file(file.name)] = file
        for row in table.rows:
            if row in files:
                row[FILE_NAME] = files[row].name
                row[STATUS] = ""
                row.fingerprint = files[row].fingerprint
            else:
                row[STATUS] = UNREADABLE if row.name in self._scan.unreadable_names else MISSING

        # The sounds that files had before they changed must take no part in spreading.
        in_use = {row.fingerprint for row in table.rows}
        descriptions = {
            fingerprint: descriptions[fingerprint] for fingerprint in in_use & descriptions.keys()
        }
        fill_table(table, descriptions, self._index)
        has_embeddings = any(each.embedding is not None for each in descriptions.values())
        return CatalogUpdate(table, self._scan, self._listened, moved, has_embeddings)

    def _files_without_rows(self, files: dict[CatalogRow, IndexedFile]) -> list[IndexedFile]:
        with_rows = set(files.values())
        return [file for file in self.files if file not in with_rows]

    def prune_index(self, table: CatalogTable) -> None:
        """Forget what no row needs. A missing file is remembered, and needs no listening on its return."""
        present = {file.path for file in self._scan.sounds + self._scan.not_sound}
        missing = {row.fingerprint for row in table.rows if row[STATUS] and row.fingerprint}
        absent = (file for file in self._index.files().values() if file.path not in present)
        self._index.forget_files(file.path for file in absent if file.fingerprint not in missing)
        self._index.keep_only_sounds({row.fingerprint for row in table.rows})
