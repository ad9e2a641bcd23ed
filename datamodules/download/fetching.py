"""Fetches Clotho, its tags and the PANNs weights into a data root. What is there is left alone."""

import csv
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from datamodules.download import catalog
from datamodules.download.catalog import SPLITS
from datamodules.download.layout import clotho_audio, clotho_table
from divcap.errors import DivcapError, name_some
from divcap.files.atomic import atomic_file
from divcap.files.downloading import partial_path, require_space
from divcap.files.locking import locked
from divcap.files.sources import Source, absent, advising, fetch, fetch_absent, locate, verify_copy

_TAGS_PER_CLIP = 5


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
    """Write `<root>/clotho-tags/clotho_tags_<split>.csv` from the published pickles."""
    folder = root / "clotho-tags"

    def missing() -> dict[Path, Source]:
        tables = {folder / f"clotho_tags_{split}.csv": source for split, source in catalog.TAGS.items()}
        return {table: source for table, source in tables.items() if not table.is_file()}

    if not missing():
        return
    with locked(folder), advising(folder, lambda: list(missing().values())):
        for table, source in missing().items():
            tags = read_tag_pickle(fetch(source, folder, mirror))
            with atomic_file(table) as draft, draft.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, lineterminator="\n")
                writer.writerow(["file_name", *(f"tag_{slot + 1}" for slot in range(_TAGS_PER_CLIP))])
                writer.writerows([name, *words] for name, words in tags.items())


def fetch_weights(root: Path, name: str, *, mirror: str | None = None) -> Path:
    """The path of the PANNs checkpoint "cnn10" or "cnn14" in `<root>/panns/`."""
    if name not in catalog.WEIGHTS:
        raise DivcapError(f"unknown weights {name!r}: choose from {', '.join(catalog.WEIGHTS)}")
    folder, source = root / "panns", catalog.WEIGHTS[name]
    fetch_absent([source], folder, mirror)
    return folder / source.name


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it names the Python object {module}.{name}")


def read_tag_pickle(path: Path) -> dict[str, list[str]]:
    """A pickled dict from file name to five tags. Nothing that the file names is imported or run."""
    try:
        with path.open("rb") as file:
            tags = _DataOnly(file).load()
    except (pickle.UnpicklingError, EOFError, ValueError, IndexError, TypeError) as error:
        raise DivcapError(f"{path}: not a tag file: {error}") from error
    if not isinstance(tags, dict) or not all(
        isinstance(words, list)
        and len(words) == _TAGS_PER_CLIP
        and all(isinstance(text, str) for text in (name, *words))
        for name, words in tags.items()
    ):
        raise DivcapError(f"{path}: not a tag file: it does not map file names to five words")
    return tags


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
        used += int(source.size * catalog.UNPACKED_RATIO) - (
            partial.stat().st_size if partial.exists() else 0
        )
        peak = max(peak, used + (source.size if isinstance(locate(source, folder, mirror), str) else 0))
    return peak
