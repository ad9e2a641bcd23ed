"""Where the files lie under a data root. Clotho may also be in the layout that aac-datasets makes."""

from pathlib import Path

from divcap.files.yamnet import yamnet_folder

_AAC_DATASETS = "CLOTHO_v2.1"


def clotho_table(root: Path, split: str) -> Path:
    return _existing(root, "clotho_csv_files", f"clotho_captions_{split}.csv")


def clotho_metadata(root: Path, split: str) -> Path:
    return _existing(root, "clotho_csv_files", f"clotho_metadata_{split}.csv")


def clotho_audio(root: Path, split: str) -> Path:
    return _existing(root, "clotho_audio_files", split)


def tags_table(root: Path, split: str) -> Path:
    return root / "clotho-tags" / f"clotho_tags_{split}.csv"


def labels_table(root: Path, split: str) -> Path:
    return root / "audioset" / f"audiocaps_labels_{split}.csv"


def weights_folder(root: Path, name: str) -> Path:
    """YAMNet lies in the user's cache, because captioning needs it too and has no data root."""
    return yamnet_folder() if name == "yamnet" else root / "panns"


def _existing(root: Path, their_folder: str, name: str) -> Path:
    """The place that has the file, in divcap's layout or in aac-datasets'. If neither has, divcap's."""
    places = [root / "clotho" / name, root / _AAC_DATASETS / their_folder / name]
    if root.resolve().name == _AAC_DATASETS:
        places.append(root / their_folder / name)
    return next((place for place in places if place.exists()), places[0])
