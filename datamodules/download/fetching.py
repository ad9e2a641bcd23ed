"""Fetches data sets and pretrained weights into a data root. What is there is left alone."""

import csv
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from datamodules.download import catalog
from datamodules.download.catalog import SPLITS
from datamodules.download.layout import clotho_audio, clotho_table, labels_table, tags_table, weights_folder
from divcap.errors import DivcapError, name_some
from divcap.files.downloading import partial_path, require_space
from divcap.files.locking import locked
from divcap.files.sources import Source, absent, advising, fetch, fetch_absent, locate, verify_copy
from divcap.files.yamnet import fetch_yamnet
from divcap.tables import read_tags
from divcap.tables.predictions import write_csv

_TAGS_HEADER = ("file_name", "tag_1", "tag_2", "tag_3", "tag_4", "tag_5")


def fetch_clotho(root: Path, *, splits: Sequence[str], audio: bool = True, mirror: str | None = None) -> None:
    """Fill `<root>/clotho/`. A split whose audio folder exists keeps it as it is, even if partial."""
    if unknown := [split for split in splits if split not in SPLITS]:
        raise DivcapError(f"unknown Clotho split {name_some(unknown)}: the splits are {', '.join(SPLITS)}")
    folder = root / "clotho"
    splits = list(dict.fromkeys(splits))

    def splits_without_audio() -> list[str]:
        return [split for split in splits if audio and not clotho_audio(root, split).is_dir()]

    def missing_tables() -> list[Source]:
        captions = [
            catalog.CLOTHO_CAPTIONS[split] for split in splits if not clotho_table(root, split).is_file()
        ]
        # The metadata holds each recording's author and licence, so it comes with the audio.
        metadata = [catalog.CLOTHO_METADATA[split] for split in splits_without_audio()]
        return absent(captions + metadata, folder)

    def missing_archives() -> list[Source]:
        return [catalog.CLOTHO_AUDIO[split] for split in splits_without_audio()]

    if not missing_tables() and not missing_archives():
        return
    # Everything is listed again under the lock, since another command may have fetched it meanwhile.
    with locked(folder), advising(folder, lambda: missing_tables() + missing_archives()):
        require_space(folder, _peak_bytes(folder, missing_tables(), missing_archives(), mirror), "Clotho")
        for source in missing_tables():
            fetch(source, folder, mirror)
        for split in splits_without_audio():
            _fetch_audio(catalog.CLOTHO_AUDIO[split], folder / split, mirror)


def fetch_tags(root: Path, *, mirror: str | None = None) -> None:
    """Write each split's table of five tags for a clip, from the published pickle."""
    folder = tags_table(root, SPLITS[0]).parent
    missing = [split for split in SPLITS if not tags_table(root, split).is_file()]
    with advising(folder, lambda: [catalog.TAGS[split] for split in missing]):
        for split in missing:
            published = _published_tags(split, folder, mirror)
            write_csv(tags_table(root, split), _TAGS_HEADER, [[name, *published[name]] for name in published])


def require_whole_tags(root: Path) -> None:
    """divcap writes these tables, so they have no checksum, and are compared with the pickles instead."""
    for split in SPLITS:
        table = tags_table(root, split)
        if not table.is_file() or not table.with_name(catalog.TAGS[split].name).is_file():
            continue
        if read_tags(table) != _published_tags(split, table.parent, mirror=None):
            raise DivcapError(f"{table}: damaged or edited: it differs from the published tags. Delete it")


def _published_tags(split: str, folder: Path, mirror: str | None) -> dict[str, tuple[str, ...]]:
    with fetch(catalog.TAGS[split], folder, mirror).open("rb") as file:
        return {name: tuple(tags) for name, tags in _DataOnly(file).load().items()}


def fetch_weights(root: Path, name: str, *, mirror: str | None = None) -> Path:
    """The path of "cnn10", "cnn14" or "yamnet"."""
    if name == "yamnet":
        return fetch_yamnet(mirror)
    if name not in catalog.WEIGHTS:
        raise DivcapError(f"unknown weights {name!r}: choose from {', '.join(catalog.WEIGHTS)}, yamnet")
    folder = weights_folder(root, name)
    source = catalog.WEIGHTS[name]
    fetch_absent([source], folder, mirror)
    return folder / source.name


def fetch_ontology(root: Path, *, mirror: str | None = None) -> None:
    fetch_absent([catalog.AUDIOSET["classes"], catalog.AUDIOSET["ontology"]], root / "audioset", mirror)


def fetch_audiocaps(root: Path, *, mirror: str | None = None) -> None:
    """Fill `<root>/audiocaps/`, and cut each split's labels out of AudioSet's list of two million clips."""
    fetch_absent(list(catalog.AUDIOCAPS.values()), root / "audiocaps", mirror)
    if all(labels_table(root, split).is_file() for split in catalog.AUDIOCAPS):
        return
    segments = root / "audioset" / catalog.AUDIOSET["segments"].name
    fetch_absent([catalog.AUDIOSET["segments"]], segments.parent, mirror)
    split_of_video: dict[str, str] = {}
    for split, source in catalog.AUDIOCAPS.items():
        with (root / "audiocaps" / source.name).open(encoding="utf-8", newline="") as file:
            split_of_video |= {row["youtube_id"]: split for row in csv.DictReader(file)}
    labels: dict[str, list[tuple[str, str]]] = {split: [] for split in catalog.AUDIOCAPS}
    with segments.open(encoding="utf-8", newline="") as file:
        for row in csv.reader(file, skipinitialspace=True):
            if row and row[0] in split_of_video:
                video, _start, _end, classes = row
                labels[split_of_video[video]].append((video, classes.replace(",", ";")))
    for split, rows in labels.items():
        write_csv(labels_table(root, split), ("youtube_id", "mids"), rows)


class _DataOnly(pickle.Unpickler):
    """The checksum has shown that a file is the published one. Even so, nothing that it names is run."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise DivcapError(f"not a tag file: it names the Python object {module}.{name}")


def _fetch_audio(source: Source, target: Path, mirror: str | None) -> None:
    from datamodules.download.archives import unpack_folder

    origin = locate(source, target.parent, mirror)
    if isinstance(origin, Path):
        # Someone's own copy is read where it lies, and kept.
        verify_copy(origin, source)
        unpack_folder(origin, target)
    else:
        archive = fetch(source, target.parent, mirror)
        unpack_folder(archive, target)
        archive.unlink()


def _peak_bytes(folder: Path, tables: list[Source], archives: list[Source], mirror: str | None) -> int:
    """The most space in use at once, given that each downloaded archive goes once it is unpacked."""
    used = sum(source.size for source in tables)
    peak = used
    for source in archives:
        partial = partial_path(folder / source.name)
        if partial.exists():
            used -= partial.stat().st_size  # Those bytes are on the disk already.
        used += int(source.size * catalog.UNPACKED_RATIO)
        is_downloaded = isinstance(locate(source, folder, mirror), str)
        archive_bytes = source.size if is_downloaded else 0
        peak = max(peak, used + archive_bytes)
    return peak
