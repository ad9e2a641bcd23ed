"""Your own sounds: a table of file names and captions, and a folder of files."""

import os
from collections import deque
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from datamodules.base import CaptionDataModule
from datamodules.clips import HELD_OUT_FROM, Clip, Split
from datamodules.identity import identities
from datamodules.locating import Located, read_located, with_folder_splits
from divcap.errors import DivcapError, name_some
from divcap.messages import tell_once
from divcap.seeding import derive_seed
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.splits import known_split


class TableDataModule(CaptionDataModule):
    """Clips listed in a table, in any of the forms that `divcap score` reads.

    Args:
        table: The captions. Without a split column or split folders, clips are split at random,
            and copies of a sound stay together.
        audio: The folder that holds the files. The default is the table's.
        input: `audio`, or `frames` for one `.npy` array per clip.
        validation_table: The validation clips, if they have a table of their own.
        test_table: The test clips, if they have a table of their own.
        validation_share: The share of training clips held out if no clip is marked for validation.
        test_share: The share of training clips held out if no clip is marked for testing.
        split_seed: Seeds the choice of held-out clips.
        name_column: The heading of the file names, if it is not a usual one.
        caption_column: The heading of the captions, if it is not a usual one.
        folder_splits: Take folders such as `train/` and `test/` for splits, if no column marks them.
        test_only: Test on every clip, unless some are marked for testing, and train on none.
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
        name_column: str | None = None,
        caption_column: str | None = None,
        folder_splits: bool = True,
        test_only: bool = False,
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
        self._own_tables: dict[Split, str | None] = {"validation": validation_table, "test": test_table}
        self._shares: dict[Split, float] = {"test": test_share, "validation": validation_share}
        self._split_seed, self._folder_splits = split_seed, folder_splits
        self._test_only = test_only
        self._choice = ColumnChoice(name_column, caption_column, "--data.{}_column", tell_once)

    def _read(self, table: Path) -> Located:
        # With `train/metadata.csv` and `test/metadata.csv`, each table means the files beside it.
        by_split = known_split(table.parent.name) and table.parent != self.table.parent
        folders = [table.parent, self.folder] if by_split else [self.folder]
        return read_located(table, folders, self._choice, frames=self.input_kind == "frames")

    def _given_splits(self) -> dict[Split, list[Clip]]:
        """A clip whose file is missing has no source. It keeps its place in the draw of held-out clips."""
        clips = self._read(self.table)
        remedy = ""
        if self._folder_splits and (marked := with_folder_splits(clips)):
            clips, remedy = marked, ". Move them into a split's folder, or pass --data.folder_splits=false"
            tell_once(
                f"{self.table}: the clips' folders mark the splits; --data.folder_splits=false ignores them"
            )
        if any(row.split for row in clips) and (bare := [row.file_name for row in clips if not row.split]):
            raise DivcapError(
                f"{self.table}: {len(bare):,} clips have no split, unlike others: {name_some(bare)}{remedy}"
            )
        splits = {
            name: [(row, path) for row, path in clips.items() if (row.split or "train") == name]
            for name in HELD_OUT_FROM
        }
        for name, table in self._own_tables.items():
            if table:
                splits[name] += self._read(Path(table).expanduser()).items()
        everything = [entry for part in splits.values() for entry in part]
        missing = list(dict.fromkeys(row.file_name for row, path in everything if path is None))
        self.report_missing(missing, len({row.file_name for row, _ in everything}), self.folder)
        if self._test_only:
            splits = {"train": [], "validation": [], "test": splits["test"] or everything}
        return {name: _one_clip_a_file(part) for name, part in splits.items()}

    @cached_property
    def _splits(self) -> dict[Split, list[Clip]]:
        splits = self._given_splits()
        for name, others in HELD_OUT_FROM.items():
            held_out = [clip for other in others for clip in splits[other] if clip.source]
            sounds = set(identities(held_out, self.cache_dir))
            splits[name] = self.without(splits[name], sounds, name, "a held-out split has")
        if wanted := {name: share for name, share in self._shares.items() if share and not splits[name]}:
            splits |= self._drawn(splits["train"], wanted)
        return splits

    def _drawn(self, clips: list[Clip], shares: dict[Split, float]) -> dict[Split, list[Clip]]:
        """Ordered by a hash of the name, so that the draw ignores the order of the rows."""
        clips = sorted(clips, key=lambda clip: derive_seed(self._split_seed, clip.file_name))
        copies: dict[str, list[Clip]] = {}
        for clip, identity in zip(clips, identities(clips, self.cache_dir), strict=True):
            copies.setdefault(identity, []).append(clip)
        if len(copies) < len(clips):
            tell_once(
                f"{self.table}: its {len(clips):,} clips hold {len(copies):,} different sounds; "
                "copies stay in one split"
            )
        pool = deque(copies.values())
        drawn: dict[Split, list[Clip]] = {name: [] for name in shares}
        for name, share in shares.items():
            while len(drawn[name]) < max(1, round(share * len(clips))) and len(pool) > 1:
                drawn[name] += pool.popleft()
        drawn["train"] = [clip for group in pool for clip in group]
        return drawn

    def read_split(self, split: Split) -> list[Clip]:
        return sorted((clip for clip in self._splits[split] if clip.source), key=lambda clip: clip.file_name)


def _one_clip_a_file(entries: list[tuple[CaptionedClip, Path | None]]) -> list[Clip]:
    """Two tables, or two names, may give one file. Its first name then has the captions of both."""
    clips: dict[object, Clip] = {}
    for row, path in sorted(entries, key=lambda entry: entry[0].file_name):
        key = os.path.abspath(path) if path else (row.file_name,)  # noqa: PTH100 (links are other clips)
        first = clips.get(key, Clip(row.file_name, (), path or ()))
        added = tuple(caption for caption in row.captions if caption not in first.captions)
        clips[key] = replace(first, captions=first.captions + added)
    return list(clips.values())
