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
from divcap.tables.predictions import write_csv


def fetch_clotho(root: Path, *, splits: Sequence[str], audio: bool = True, mirror: str | None = None) -> None:
    """Fill `<root>/clotho/`. A split whose audio folder exists keeps it as it is, even if partial."""
    if unknown := [split for split in splits if split not in SPLITS]:
        raise DivcapError(f"unknown Clotho split {name_some(unknown)}: the splits are {', '.join(SPLITS)}")
    folder, splits = root / "clotho", list(dict.fromkeys(splits))

    def missing() -> tuple[list[Source], dict[str, Source]]:
        silent = [split for split in splits if audio and not clotho_audio(root, split).is_dir()]
        tables = [catalog.CLOTHO_CAPTIONS[s] for s in splits if not clotho_table(root, s).is_file()]
        # The metadata holds each recording's author and licence, so it comes with the audio.
        tables += [catalog.CLOTHO_METADATA[s] for s in silent]
        return absent(tables, folder), {split: catalog.CLOTHO_AUDIO[split] for split in silent}

    if not any(missing()):
        return
    with locked(folder), advising(folder, lambda: [*missing()[0], *missing()[1].values()]):
        tables, archives = missing()
        require_space(folder, _peak_bytes(folder, tables, list(archives.values()), mirror), "Clotho")
        for source in tables:
            fetch(source, folder, mirror)
        for split, source in archives.items():
            _fetch_audio(source, folder / split, mirror)


def fetch_tags(root: Path, *, mirror: str | None = None) -> None:
    """Write each split's table of five tags for a clip, from the published pickle."""
    folder = tags_table(root, SPLITS[0]).parent
    missing = [split for split in SPLITS if not tags_table(root, split).is_file()]
    with advising(folder, lambda: [catalog.TAGS[split] for split in missing]):
        for split in missing:
            with fetch(catalog.TAGS[split], folder, mirror).open("rb") as file:
                rows = [[name, *tags] for name, tags in _DataOnly(file).load().items()]
            write_csv(tags_table(root, split), ["file_name", *(f"tag_{slot}" for slot in range(1, 6))], rows)


def fetch_weights(root: Path, name: str, *, mirror: str | None = None) -> Path:
    """The path of "cnn10", "cnn14" or "yamnet"."""
    if name == "yamnet":
        return fetch_yamnet(mirror)
    if name not in catalog.WEIGHTS:
        raise DivcapError(f"unknown weights {name!r}: choose from {', '.join(catalog.WEIGHTS)}, yamnet")
    folder, source = weights_folder(root, name), catalog.WEIGHTS[name]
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
    splits: dict[str, str] = {}
    for split, source in catalog.AUDIOCAPS.items():
        with (root / "audiocaps" / source.name).open(encoding="utf-8", newline="") as file:
            splits |= {row["youtube_id"]: split for row in csv.DictReader(file)}
    with segments.open(encoding="utf-8", newline="") as file:
        rows = [row for row in csv.reader(file, skipinitialspace=True) if row and row[0] in splits]
    for split in catalog.AUDIOCAPS:
        ours = ((row[0], row[3].replace(",", ";")) for row in rows if splits[row[0]] == split)
        write_csv(labels_table(root, split), ("youtube_id", "mids"), ours)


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
    used = peak = sum(source.size for source in tables)
    for source in archives:
        partial = partial_path(folder / source.name)
        begun = partial.stat().st_size if partial.exists() else 0
        used += int(source.size * catalog.UNPACKED_RATIO) - begun
        peak = max(peak, used + (source.size if isinstance(locate(source, folder, mirror), str) else 0))
    return peak
