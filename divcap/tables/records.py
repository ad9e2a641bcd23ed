"""Rows of the records in JSON or YAML: a list of them, a mapping by clip or by split, or COCO's form."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError, name_some
from divcap.tables.columns import (
    FILE_COLUMNS,
    PREDICTIONS,
    SAMPLED_ROWS,
    ColumnChoice,
    Columns,
    Kind,
    Row,
    can_read,
    choose_columns,
    is_header,
    name_columns,
    plain_heading,
    value_columns,
    wanted_headings,
)
from divcap.tables.documents import Record
from divcap.tables.splits import known_split

_COCO_ID = "cocoid"
_INNER_KEYS = ("caption", "sentence", "text")


def record_rows(path: Path, documents: list[Record], kind: Kind, choice: ColumnChoice) -> Iterator[Row]:
    records = list(_records(path, documents, kind, choice))
    samples: dict[tuple[str, ...], list[list[Any]]] = {}
    for _, record in records:
        if isinstance(record, dict) and len(alike := samples.setdefault(tuple(record), [])) < SAMPLED_ROWS:
            alike.append(list(record.values()))
    known: dict[tuple[str, ...], Columns] = {}
    for number, (place, record) in enumerate(records, 1):
        if (keys := tuple(_as_object(place, record))) not in known:
            sample = cache(partial(_sample, samples[keys]))
            if not can_read(keys, sample, kind, choice):
                raise DivcapError(
                    f"{place}: needs the keys {wanted_headings(kind, choice)}, "
                    f"but has {name_some(keys, 10) or 'none'}{choice.offer('name', 'caption')}"
                )
            known[keys] = choose_columns(place, keys, sample, kind, choice)
            if kind is PREDICTIONS:
                _check_agreement(place, known[keys], known.values(), choice)
        columns, cells = known[keys], list(record.values())
        values = [_text(place, item) for position in columns.values for item in _items(cells[position])]
        row = Row.of(place, number, columns, partial(_cell, place, columns, cells), values)
        yield row._replace(coco_id=record[_COCO_ID]) if _COCO_ID in record else row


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


def _sample(records: list[list[Any]], position: int) -> list[str]:
    items = (item for cells in records for item in _items(cells[position]) if item is not None)
    texts = (item.strip() if isinstance(item, str) else _excerpt(item) for item in items)
    return list(islice(filter(None, texts), SAMPLED_ROWS))


def _cell(place: str, columns: Columns, cells: list[Any], position: int) -> str:
    value = cells[position]
    if isinstance(value, list) and len(value) == 1:  # From a batch of one clip.
        (value,) = value
    return str(value) if isinstance(value, float) and position != columns.name else _text(place, value)


def _records(path: Path, documents: list[Record], kind: Kind, choice: ColumnChoice) -> Iterable[Record]:
    if len(documents) != 1:
        return documents
    place, value = documents[0]
    if isinstance(value, list):
        return _numbered(f"{path}, record", value)
    keys, cells = list(_as_object(place, value)), list(value.values())
    names, parts = name_columns(keys, choice), _plain_keys(place, value)
    lists = {key: part for key, part in value.items() if _holds_objects(part)}
    tables = {key: part for key, part in lists.items() if name_columns(list(part[0]), choice)}
    if names and plain_heading(keys[names[0][0]]) in FILE_COLUMNS and isinstance(cells[names[0][0]], str):
        tables = {}  # One record, whose captions may be objects with ids.
    if "annotations" in map(plain_heading, tables) or ("annotations" in parts and not names):
        return _coco_records(path, parts)
    if not tables and is_header(keys, kind, choice):
        column = cells[names[0][0]]
        is_column = isinstance(column, dict) or (isinstance(column, list) and len(column) != 1)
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
    if len(keys) < 3 and (names or value_columns(keys, kind, choice) or not keys):
        return documents
    return _keyed_records(path, value, kind)


def _keyed_records(path: Path, clips: dict[str, Any], kind: Kind) -> Iterator[Record]:
    for key, entry in clips.items():
        for part in entry if _holds_objects(entry) else [entry]:
            fields = part if isinstance(part, dict) else {kind.column: part}
            yield f"{path}, entry {key!r}", fields | {"key": key}


def _transposed(path: Path, columns: dict[str, Any]) -> Iterator[Record]:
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
    return iter(_numbered(f"{path}, record", records))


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
        identity = _text(place, clip.get("id"))
        if not identity or identity in clips:
            raise DivcapError(f"{place}: needs an id of its own, but has {clip.get('id')!r}")
        # Only what names the clip is passed on: its other keys could be taken for captions.
        named = {key: value for key, value in clip.items() if not key.startswith(("caption", "tag"))}
        clips[identity] = {"clipid": identity, **named, _COCO_ID: identity}
    for place, annotation in _numbered(f"{path}, annotation", parts["annotations"]):
        annotation = _plain_keys(place, annotation)
        if listing:
            links = [annotation.pop(key) for key in ("audioid", "clipid", "imageid") if key in annotation]
            link = _text(place, links[0]) if links else None
            if link not in clips:
                raise DivcapError(f"{place}: its audio_id or image_id, {link!r}, is not among the {listing}")
            annotation = clips[link] | annotation
        yield place, annotation


def _numbered(place: str, records: Any) -> Iterable[Record]:
    if not isinstance(records, list):
        raise DivcapError(f"{place} 1: expected a list, found {_excerpt(records)}")
    return ((f"{place} {number}", record) for number, record in enumerate(records, 1))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_object(place: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise DivcapError(f"{place}: expected an object, found {_excerpt(value)}")
    return value


def _plain_keys(place: str, value: Any) -> dict[str, Any]:
    return {plain_heading(key): part for key, part in _as_object(place, value).items()}


def _items(value: Any) -> list[Any]:
    """A cell's captions. Each may lie in an object of its own, as in MACS."""
    return [
        next((item[key] for key in _INNER_KEYS if key in item), item) if isinstance(item, dict) else item
        for item in (value if isinstance(value, list) else [value])
    ]


def _text(place: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise DivcapError(f"{place}: expected text, found {_excerpt(value)}")
    if not (text := str(value)).isascii() and re.search("[\ud800-\udfff]", text):
        raise DivcapError(f"{place}: {text[:60]!a} holds half of a Unicode character")
    return text


def _excerpt(value: Any) -> str:
    return "".join(islice(json.JSONEncoder().iterencode(value), 60))[:60]
