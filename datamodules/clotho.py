"""Clotho in its official layout, with its audio or with tags in the audio's place."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from datamodules.base import CaptionDataModule
from datamodules.clips import Clip, Identity, Split
from datamodules.download.catalog import CLOTHO_CAPTIONS, SPLITS
from datamodules.download.fetching import fetch_clotho, fetch_tags
from datamodules.download.layout import clotho_audio, clotho_table, tags_table
from datamodules.download.official import read_official_captions
from datamodules.locating import locate_audio, locate_frames
from datamodules.scenes.writing import write_scenes
from divcap.errors import DivcapError
from divcap.tables import CaptionedClip, read_captions, read_tags
from divcap.tables.names import match_names

if TYPE_CHECKING:
    ClothoSplit = str
else:
    ClothoSplit = Literal[SPLITS]  # The parser then offers and checks them.
_LABELS = {
    "audio": "Clotho",
    "tags": "tagged Clotho (tags stand in for the audio)",
    "frames": "Clotho (precomputed frames)",
}


class ClothoDataModule(CaptionDataModule):
    """Clotho v2.1, under `<root>/clotho/`, or in `<root>/CLOTHO_v2.1/` as aac-datasets leaves it.

    Args:
        input: `audio`; `tags`, from `<root>/clotho-tags/`; or `frames`, one `.npy` for each clip under
            `<root>/clotho-frames/<split>/`.
        train_split: The split to train on.
        validation_split: The split to validate on, if any.
        test_split: The split to test on.
    """

    def __init__(
        self,
        *,
        input: Literal["audio", "tags", "frames"] = "audio",
        train_split: ClothoSplit = "development",
        validation_split: ClothoSplit | None = "validation",
        test_split: ClothoSplit = "evaluation",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.input_kind = input
        self.label = _LABELS[input]
        if self.allow_missing:
            self.label += ", only the clips present"
        self._names = {"train": train_split, "validation": validation_split, "test": test_split}
        if self.merge_splits and test_split == validation_split:
            raise DivcapError(
                "with data.merge_splits the validation split is trained on, so it cannot be tested on"
            )

    def split_name(self, split: Split) -> str:
        return self._names[split] or split

    def never_test_on(self, sounds: Collection[Identity]) -> None:
        """The official splits stay as published."""

    def fetch(self) -> None:
        if not self.download:
            return
        # Fetch every split in use at once, so that someone offline is told of all the files together.
        splits = [name for name in self._names.values() if name]
        audio = self.input_kind == "audio" and not self.allow_missing
        fetch_clotho(self.root, splits=splits, audio=audio, mirror=self.mirror)
        if self.input_kind == "tags":
            fetch_tags(self.root, mirror=self.mirror)

    def _captions(self, split: str) -> list[CaptionedClip]:
        return read_official_captions(clotho_table(self.root, split), CLOTHO_CAPTIONS[split])

    def _audio_folder(self, split: str) -> Path:
        return clotho_audio(self.root, split)

    def _sources(self, split: str, names: list[str]) -> tuple[Path, dict[str, Any]]:
        """The folder or the table that holds the inputs, and the input of each name that has one."""
        if self.input_kind == "audio":
            folder = self._audio_folder(split)
            return folder, locate_audio(names, folder)
        if self.input_kind == "frames":
            folder = self.root / "clotho-frames" / split
            return folder, locate_frames(names, folder)
        table = tags_table(self.root, split)
        tags = read_tags(table)
        return table, {name: tags[found] for name, found in match_names(names, tags, table).items()}

    def read_split(self, split: Split) -> list[Clip]:
        name = self._names[split]
        if name is None:
            return []
        if split == "train" and name in (self._names["validation"], self._names["test"]):
            raise DivcapError(
                f"the {name} split cannot be both trained on and held out; "
                "set data.validation_split and data.test_split to others, or the first to null"
            )
        self.fetch()
        rows = self._captions(name)
        place, sources = self._sources(name, [row.file_name for row in rows])
        self.report_missing([row.file_name for row in rows if row.file_name not in sources], len(rows), place)
        return [
            Clip(row.file_name, row.captions, sources[row.file_name])
            for row in rows
            if row.file_name in sources
        ]


class SceneDataModule(ClothoDataModule):
    """Synthetic sound scenes, written to `folder` in Clotho's layout and read as Clotho is.

    Args:
        folder: Where to write them. The default lies in `cache_dir`.
        scenes: How many to make for training, validation and testing.
        scene_seed: Seeds the scenes and their captions.
    """

    def __init__(
        self,
        *,
        folder: str | None = None,
        scenes: tuple[int, int, int] = (640, 48, 100),
        scene_seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(input="audio", **kwargs)
        self.label = "synthetic scenes"
        self.caveat = "this model was trained on synthetic scenes, and knows only their ten sounds"
        training, validation, test = scenes
        name = f"synthetic-scenes-{training}-{validation}-{test}-{scene_seed}"
        self.folder = Path(folder).expanduser() if folder else self.cache_dir / name
        self._counts = dict(zip(SPLITS, scenes, strict=True))
        self._seed = scene_seed

    def _captions(self, split: str) -> list[CaptionedClip]:
        return read_captions(self.folder / f"clotho_captions_{split}.csv")

    def _audio_folder(self, split: str) -> Path:
        return self.folder / split

    def fetch(self) -> None:
        write_scenes(self.folder, clips=self._counts, seed=self._seed)
