"""Your own sounds: a table of file names and captions, and a folder of files."""

import os
from collections import deque
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

from datamodules.base import CaptionDataModule
from datamodules.clips import HELD_OUT_FROM, Clip, Split
from datamodules.identity import connected_groups, group_copies, identities
from datamodules.locating import Located, read_located, with_folder_splits
from datamodules.recordings import source_recordings
from divcap.errors import DivcapError, name_some
from divcap.messages import tell_once
from divcap.seeding import derive_seed
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.splits import known_split

Entry = tuple[CaptionedClip, Path | None]
"""A table's clip, with its file if it has one."""


class TableDataModule(CaptionDataModule):
    """Clips listed in a table, in any of the forms that `divcap score` reads.

    Args:
        table: The captions. Without a split column or split folders, clips are split at random.
            Copies of a sound stay together, and so do clips that were cut from one recording.
        audio: The folder that holds the files. The default is the table's.
        input: `audio`, or `frames` for one `.npy` array per clip.
        validation_table: The validation clips, if they have a table of their own.
        test_table: The test clips, if they have a table of their own.
        validation_share: The share of training clips held out if no clip is marked for validation.
        test_share: The share of training clips held out if no clip is marked for testing.
        split_seed: Seeds the choice of held-out clips.
        name_column: The heading of the file names, if it is not a usual one.
        caption_column: The heading of the captions, if it is not a usual one.
        source_column: The heading of the recordings that the clips were cut from, if it is not a usual one.
        group_by_source: Keep the clips of one recording in one split, if a column names their source.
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
        source_column: str | None = None,
        group_by_source: bool = True,
        folder_splits: bool = True,
        test_only: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if min(validation_share, test_share) < 0 or validation_share + test_share >= 1:
            raise DivcapError(
                "data.validation_share and data.test_share must be at least 0, and sum to under 1"
            )
        if source_column is not None and not group_by_source:
            raise DivcapError("data.source_column has no use with data.group_by_source=false; give only one")
        self.table = Path(table).expanduser()
        self.folder = Path(audio).expanduser() if audio else self.table.parent
        self.input_kind = input
        self.label = self.table.name
        self._own_tables: dict[Split, str | None] = {"validation": validation_table, "test": test_table}
        self._shares: dict[Split, float] = {"test": test_share, "validation": validation_share}
        self._split_seed = split_seed
        self._group_by_source = group_by_source
        self._folder_splits = folder_splits
        self._test_only = test_only
        self._choice = ColumnChoice(
            name_column, caption_column, "--data.{}_column", tell_once, source=source_column
        )

    def read_split(self, split: Split) -> list[Clip]:
        present = [clip for clip in self._splits[split] if clip.source]
        return sorted(present, key=lambda clip: clip.file_name)

    @cached_property
    def _splits(self) -> dict[Split, list[Clip]]:
        """The clips of every split. A clip whose file is missing has an empty `source`. It still takes part
        in the random choice of held-out clips, so that a missing file does not move the other clips."""
        splits = self._given_splits()
        if self._test_only:
            return splits
        splits = self._with_identities(splits)
        groups = self._groups([clip for clips in splits.values() for clip in clips])

        has_recordings = any(clip.recording for clip in groups)
        shared = "their sound or their source recording" if has_recordings else "their sound"
        for split, others in HELD_OUT_FROM.items():
            held_out = {groups[clip] for other in others for clip in splits[other] if clip.source}
            leaking = [groups[clip] in held_out for clip in splits[split]]
            splits[split] = self.leave_out(splits[split], leaking, split, f"a held-out split has {shared}")

        to_draw = {split: share for split, share in self._shares.items() if share and not splits[split]}
        if to_draw:
            splits |= _draw(splits["train"], groups, to_draw, self._split_seed)
        return splits

    def _with_identities(self, splits: dict[Split, list[Clip]]) -> dict[Split, list[Clip]]:
        """Set each clip's `identity`, by which copies are found, in a single pass over the files."""
        everything = [clip for clips in splits.values() for clip in clips]
        found = iter(identities(everything, self.cache_dir))
        return {
            split: [replace(clip, identity=next(found)) for clip in clips] for split, clips in splits.items()
        }

    def _groups(self, clips: list[Clip]) -> dict[Clip, int]:
        """A number for each clip, which it shares with its copies and with the clips of its recording."""
        clips = sorted(clips, key=lambda clip: clip.file_name)  # The order of the rows must not matter.
        sounds = group_copies(identities(clips, self.cache_dir))
        if len(set(sounds)) < len(clips):
            tell_once(
                f"{self.table}: its {len(clips):,} clips hold {len(set(sounds)):,} different sounds; "
                "copies stay in one split"
            )
        links = [(sound, clip.recording) for sound, clip in zip(sounds, clips, strict=True) if clip.recording]
        return dict(zip(clips, connected_groups(sounds, links), strict=True))

    def _given_splits(self) -> dict[Split, list[Clip]]:
        """The splits as the tables mark them. Clips with no mark are training clips."""
        entries: dict[Split, list[Entry]] = {split: [] for split in HELD_OUT_FROM}
        for row, path in self._read_main_table().items():
            entries[cast(Split, row.split or "train")].append((row, path))
        for split, table in self._own_tables.items():
            if table:
                entries[split] += self._read(Path(table).expanduser()).items()

        everything = [entry for part in entries.values() for entry in part]
        missing = dict.fromkeys(row.file_name for row, path in everything if path is None)
        self.report_missing(list(missing), len({row.file_name for row, _ in everything}), self.folder)
        if self._test_only:
            entries = {"train": [], "validation": [], "test": entries["test"] or everything}

        recordings: dict[CaptionedClip, str] = {}
        if self._group_by_source:
            rows = [row for row, _ in everything]
            recordings = source_recordings(rows, self.table, self._choice)
        return {split: _one_clip_a_file(part, recordings) for split, part in entries.items()}

    def _read_main_table(self) -> Located:
        clips = self._read(self.table)
        remedy = ""
        marked = with_folder_splits(clips) if self._folder_splits else None
        if marked:
            clips = marked
            remedy = ". Move them into a split's folder, or pass --data.folder_splits=false"
            tell_once(
                f"{self.table}: the clips' folders mark the splits; --data.folder_splits=false ignores them"
            )
        unmarked = [row.file_name for row in clips if not row.split]
        if unmarked and len(unmarked) < len(clips):
            raise DivcapError(
                f"{self.table}: {len(unmarked):,} clips have no split, unlike others: "
                f"{name_some(unmarked)}{remedy}"
            )
        return clips

    def _read(self, table: Path) -> Located:
        # With `train/metadata.csv` and `test/metadata.csv`, each table means the files beside it.
        has_own_folder = known_split(table.parent.name) is not None and table.parent != self.table.parent
        folders = [table.parent, self.folder] if has_own_folder else [self.folder]
        return read_located(table, folders, self._choice, frames=self.input_kind == "frames")


def _one_clip_a_file(entries: list[Entry], recordings: dict[CaptionedClip, str]) -> list[Clip]:
    """Make one clip for each file. If two tables or two names refer to the same file, the clip has the name
    that sorts first, and the captions of both."""
    clips: dict[object, Clip] = {}
    for row, path in sorted(entries, key=lambda entry: entry[0].file_name):
        key = os.path.abspath(path) if path else (row.file_name,)  # noqa: PTH100 (links are other clips)
        if key in clips:
            first = clips[key]
            added = tuple(caption for caption in row.captions if caption not in first.captions)
            clips[key] = replace(first, captions=first.captions + added)
        else:
            clips[key] = Clip(row.file_name, row.captions, path or (), recording=recordings.get(row, ""))
    return list(clips.values())


def _draw(
    clips: list[Clip], groups: dict[Clip, int], shares: dict[Split, float], seed: int
) -> dict[Split, list[Clip]]:
    """Hold out whole groups, in the order of a hash of their names, so that the rows' order plays no part."""
    members: dict[int, list[Clip]] = {}
    for clip in sorted(clips, key=lambda clip: derive_seed(seed, clip.file_name)):
        members.setdefault(groups[clip], []).append(clip)
    sizes = {split: max(1, round(share * len(clips))) for split, share in shares.items()}

    # A recording with far more clips than a held-out split needs comes last, so that training keeps it.
    def excess(group: list[Clip]) -> int:
        is_recording = any(clip.recording for clip in group)
        return max(0, len(group) - 2 * max(sizes.values())) if is_recording else 0

    pool = deque(sorted(members.values(), key=excess))
    drawn: dict[Split, list[Clip]] = {split: [] for split in shares}
    for split, size in sizes.items():
        while len(drawn[split]) < size and len(pool) > 1:
            drawn[split] += pool.popleft()
    drawn["train"] = [clip for group in pool for clip in group]
    return drawn
