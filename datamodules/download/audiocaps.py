"""Fetches AudioCaps' captions, AudioSet's classes, and AudioSet's labels for AudioCaps' clips."""

import csv
from pathlib import Path

from datamodules.download import catalog
from divcap.files.locking import locked
from divcap.files.sources import fetch_absent
from divcap.tables.predictions import write_csv


def fetch_ontology(root: Path, *, mirror: str | None = None) -> None:
    fetch_absent([catalog.AUDIOSET["classes"], catalog.AUDIOSET["ontology"]], root / "audioset", mirror)


def labels_table(root: Path, split: str) -> Path:
    return root / "audioset" / f"audiocaps_labels_{split}.csv"


def fetch_audiocaps(root: Path, *, mirror: str | None = None) -> None:
    """Fill `<root>/audiocaps/`, and cut each split's labels out of AudioSet's list of two million clips."""
    fetch_absent(list(catalog.AUDIOCAPS.values()), root / "audiocaps", mirror)
    if all(labels_table(root, split).is_file() for split in catalog.AUDIOCAPS):
        return
    segments = root / "audioset" / catalog.AUDIOSET["segments"].name
    with locked(segments.parent):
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
