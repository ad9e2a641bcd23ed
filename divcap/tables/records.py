"""The records in JSON or YAML: a list of them, a mapping by clip or by split, or COCO's form."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError, name_some
from divcap.tables.columns import (
    COCO_ID,
    FILE_COLUMNS,
    PREDICTIONS,
    Cells,
    ColumnChoice,
    Columns,
    Header,
    Kind,
    plain_heading,
)
from divcap.tables.documents import Record, as_text, excerpt
from divcap.tables.splits import known_split


def record_cells(path: Path, documents: list[Record], kind: Kind, choice: ColumnChoice) -> Iterator[Cells]:
    """Records that have the same keys are rows under one header."""
    records = list(_records(path, documents, kind, choice))
    alike: dict[tuple[str, ...], list[list[Any]]] = {}
    for place, record in records:
        alike.setdefault(tuple(_as_object(place, record)), []).append(list(record.values()))
    known: dict[tuple[str, ...], Columns] = {}
    for place, record in records:
        if (keys := tuple(record)) not in known:
            if (columns := Header(keys, kind, choice).choose(place, alike[keys])) is None:
                raise DivcapError(
                    f"{place}: needs the keys {choice.wanted(kind)}, "
                    f"but has {name_some(keys, 10) or 'none'}{choice.offer('name', 'caption')}"
                )
            if kind is PREDICTIONS:
                _check_agreement(place, columns, known.values(), choice)
            known[keys] = columns
        yield place, known[keys], list(record.values())


def _check_agreement(place: str, ours: Columns, known: Iterable[Columns], choice: ColumnChoice) -> None:
    """A record that lacks its prediction must not pass off its human caption as one."""
    for other in known:
        for has, lacks in ((ours, other), (other, ours)):
            better, worse = has.header[has.values[0]], lacks.header[lacks.values[0]]
            if worse in has.header and has.header.index(worse) not in has.values:
                raise DivcapError(
                    f"{place}: some records have {better!r}, and others only {worse!r}"
                    f"{choice.offer('caption')}"
                )


def _records(path: Path, documents: list[Record], kind: Kind, choice: ColumnChoice) -> Iterable[Record]:
    if len(documents) != 1:
        return documents
    place, value = documents[0]
    if isinstance(value, list):
        return _numbered(f"{path}, record", value)
    parts, header = _plain_keys(place, value), Header(value, kind, choice)
    name_key = list(value)[header.names[0][0]] if header.names else ""
    names = value.get(name_key)
    lists = {key: part for key, part in value.items() if _holds_objects(part)}
    tables = {key: part for key, part in lists.items() if Header(part[0], kind, choice).names}
    if plain_heading(name_key) in FILE_COLUMNS and isinstance(names, str):
        tables = {}  # One record, whose captions may be objects with ids.
    if "annotations" in map(plain_heading, tables) or ("annotations" in parts and not name_key):
        return _coco_records(path, parts)
    if not tables and header.names and header.values:
        is_column = isinstance(names, dict) or (isinstance(names, list) and len(names) != 1)
        return _transposed(path, value) if is_column else documents
    if len(tables) > 1 and all(map(known_split, tables)):
        return (
            (where, {"split": key} | _as_object(where, record))
            for key, part in tables.items()
            for where, record in _numbered(f"{path}, {key} record", part)
        )
    if len(lists) == 1:
        return _numbered(f"{path}, record", *lists.values())
    # One record that lacks a column. A clip may be called "sound" or "text", but then others stand beside it.
    if len(value) < 3 and (header.names or header.values or not value):
        return documents
    return _keyed_records(path, value, kind)


def _keyed_records(path: Path, clips: dict[str, Any], kind: Kind) -> Iterator[Record]:
    for key, entry in clips.items():
        for part in entry if _holds_objects(entry) else [entry]:
            fields = part if isinstance(part, dict) else {kind.column: part}
            yield f"{path}, entry {key!r}", fields | {"key": key}


def _transposed(path: Path, columns: dict[str, Any]) -> Iterable[Record]:
    """A list or a mapping for each column, as pandas writes."""
    cells = {
        heading: dict(enumerate(column)) if isinstance(column, list) else column
        for heading, column in columns.items()
        if isinstance(column, list | dict)
    }
    rows = next(iter(cells.values()))
    if any(column.keys() != rows.keys() for column in cells.values()):
        raise DivcapError(f"{path}: the columns {name_some(list(cells))} do not have the same rows")
    records = [{heading: column[row] for heading, column in cells.items()} for row in rows]
    return _numbered(f"{path}, record", records)


def _coco_records(path: Path, parts: dict[str, Any]) -> Iterator[Record]:
    """Annotations joined to their clips. Clips come in the order of their first annotation."""
    listing = next((key for key in ("audios", "audio", "clips", "images") if key in parts), None)
    clips: dict[str, dict[str, Any]] = {}
    entries = _numbered(f"{path}, {listing} entry", parts[listing] if listing else [])
    listed = [(place, _plain_keys(place, clip)) for place, clip in entries]
    # The id names a clip only in a file without names.
    name_key = next((key for key in FILE_COLUMNS if any(key in clip for _, clip in listed)), None)
    for place, clip in listed:
        if name_key and name_key not in clip:
            raise DivcapError(f"{place}: has no file name, though other entries have one")
        identity = as_text(place, clip.get("id"))
        if not identity or identity in clips:
            raise DivcapError(f"{place}: needs an id of its own, but has {clip.get('id')!r}")
        # Only what names the clip is passed on: its other keys could be taken for captions.
        named = {key: value for key, value in clip.items() if not key.startswith(("caption", "tag"))}
        clips[identity] = {"clipid": identity, **named, COCO_ID: identity}
    for place, annotation in _numbered(f"{path}, annotation", parts["annotations"]):
        annotation = _plain_keys(place, annotation)
        if listing:
            links = [annotation.pop(key) for key in ("audioid", "clipid", "imageid") if key in annotation]
            link = as_text(place, links[0]) if links else None
            if link not in clips:
                raise DivcapError(f"{place}: its audio_id or image_id, {link!r}, is not among the {listing}")
            annotation = clips[link] | annotation
        yield place, annotation


def _numbered(place: str, records: Any) -> Iterable[Record]:
    if not isinstance(records, list):
        raise DivcapError(f"{place} 1: expected a list, found {excerpt(records)}")
    return ((f"{place} {number}", record) for number, record in enumerate(records, 1))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_object(place: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DivcapError(f"{place}: expected an object, found {excerpt(value)}")
    return value


def _plain_keys(place: str, value: Any) -> dict[str, Any]:
    return {plain_heading(key): part for key, part in _as_object(place, value).items()}
