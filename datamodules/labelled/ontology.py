"""AudioSet's classes and how they nest (Gemmeke et al., 2017)."""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from datamodules.download import catalog
from divcap.errors import DivcapError

_NOT_INHERITED = {"Bell"}
"""Classes that get no parent. The ontology files bells under music, but a tagger seldom agrees."""


@dataclass(frozen=True)
class AudioSetOntology:
    names: dict[str, str]
    """Each class's display name, by its id."""
    parents: dict[str, str]
    """The parent of each class that has just one. A hiss has none here: it may be a cat's or a kettle's."""

    def ancestors(self, name: str) -> list[str]:
        found = []
        while name in self.parents:
            name = self.parents[name]
            found.append(name)
        return found


def read_ontology(folder: Path) -> AudioSetOntology:
    path = folder / catalog.AUDIOSET["classes"].name
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            names = {row["mid"]: row["display_name"] for row in csv.DictReader(file)}
        path = folder / catalog.AUDIOSET["ontology"].name
        parent_ids = defaultdict(list)
        for entry in json.loads(path.read_bytes()):
            for child in entry["child_ids"]:
                parent_ids[child].append(entry["id"])
    except (ValueError, KeyError, TypeError) as error:
        raise DivcapError(f"{path}: not AudioSet's file ({error!r}); delete it to fetch it again") from error

    def classes_above(mid: str) -> set[str]:
        """Headings such as "Music genre" are not classes, and are passed through."""
        found: set[str] = set()
        for parent in parent_ids[mid]:
            found |= {names[parent]} if parent in names else classes_above(parent)
        return found

    parents = {}
    for mid, name in names.items():
        above = classes_above(mid)
        if len(above) == 1 and name not in _NOT_INHERITED:
            parents[name] = above.pop()
    return AudioSetOntology(names, parents)
