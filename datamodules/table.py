"""Your own sounds: a table of file names and captions, and a folder of files."""

from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from datamodules.base import CaptionDataModule
from datamodules.clips import Clip, Split
from datamodules.clotho import locate_frames
from datamodules.locating import locate_audio
from divcap.errors import DivcapError, name_some
from divcap.seeding import derive_seed
from divcap.tables import CaptionedClip, read_captions


class TableDataModule(CaptionDataModule):
    """Clips listed in a table, in any of the forms that `divcap score` reads.

    Args:
        table: The captions. Without a split column, clips are split at random.
        audio: The folder that holds the files. The default is the table's.
        input: `audio`, or `frames` for one `.npy` array per clip.
        validation_table: The validation clips, if they have a table of their own.
        test_table: The test clips, if they have a table of their own.
        validation_share: The share of training clips held out if no clip is marked for validation.
        test_share: The share of training clips held out if no clip is marked for testing.
        split_seed: Seeds the choice of held-out clips.
    """

    def __init__(
        self,
        *,
        table: str,
        audio: str | None = None,
        input: Literal["audio", "frames"] = "audio",
        validation_table: str | None = None,
        test_table: str | None = None,
        validation_share: float = 0.1,
        test_share: float = 0.1,
        split_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if min(validation_share, test_share) < 0 or validation_share + test_share >= 1:
            raise DivcapError(
                "data.validation_share and data.test_share must be at least 0, and sum to under 1"
            )
        self.table = Path(table).expanduser()
        self.folder = Path(audio).expanduser() if audio else self.table.parent
        self.input_kind, self.label = input, self.table.name
        self._own_tables = {"validation": validation_table, "test": test_table}
        self._shares = {"test": test_share, "validation": validation_share}
        self._split_seed = split_seed

    @cached_property
    def _rows(self) -> dict[str, list[CaptionedClip]]:
        rows = read_captions(self.table)
        if any(row.split for row in rows) and (unmarked := [row.file_name for row in rows if not row.split]):
            raise DivcapError(
                f"{self.table}: {len(unmarked):,} clips have no split, unlike others: {name_some(unmarked)}"
            )
        splits = {
            name: [row for row in rows if (row.split or "train") == name] for name in ("train", *self._shares)
        }
        for name, table in self._own_tables.items():
            if table:
                splits[name] = splits[name] + read_captions(Path(table).expanduser())
        # Ordered by a hash of the name, so that the split ignores the order of the rows.
        pool = sorted(splits["train"], key=lambda row: derive_seed(self._split_seed, row.file_name))
        total = len(pool)
        for name, share in self._shares.items():
            if share and not splits[name]:
                count = min(max(1, round(share * total)), len(pool) - 1)
                splits[name], pool = pool[:count], pool[count:]
        return {
            name: sorted(part, key=lambda row: row.file_name)
            for name, part in (splits | {"train": pool}).items()
        }

    @cached_property
    def _files(self) -> dict[str, Path]:
        names = list(dict.fromkeys(row.file_name for rows in self._rows.values() for row in rows))
        files = (locate_frames if self.input_kind == "frames" else locate_audio)(names, self.folder)
        self.report_missing([name for name in names if name not in files], len(names), self.folder)
        return files

    def read_split(self, split: Split) -> list[Clip]:
        files = self._files
        return [
            Clip(row.file_name, row.captions, files[row.file_name])
            for row in self._rows[split]
            if row.file_name in files
        ]
