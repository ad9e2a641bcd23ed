"""The records in JSON or YAML: a list of them, a mapping by clip, by split or by column, or COCO's form."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from divcap.errors import DivcapError, name_some
from divcap.tables.columns import (
    COCO_ID,
    FILE_HEADINGS,
    PREDICTIONS,
    ColumnChoice,
    Columns,
    RawRow,
    TableKind,
    plain_heading,
)
from divcap.tables.conversations import is_conversation, with_plain_answers
from divcap.tables.documents import Located, as_text, excerpt
from divcap.tables.header import Header
from divcap.tables.splits import known_split

Record = dict[str, Any]

_COCO_LISTINGS = ("audios", "audio", "clips", "images")
_COCO_LINKS = ("audioid", "clipid", "imageid")


def record_rows(
    path: Path, documents: list[Located], kind: TableKind, choice: ColumnChoice
) -> Iterator[RawRow]:
    """Records that have the same keys are rows under one header."""
    found = _find_records(path, documents, kind, choice)
    records = [(place, _flat_record(place, value, choice)) for place, value in found]
    rows_by_keys = defaultdict(list)
    for _, record in records:
        rows_by_keys[tuple(record)].append(list(record.values()))

    columns_by_keys: dict[tuple[str, ...], Columns] = {}
    for place, record in records:
        keys = tuple(record)
        if keys not in columns_by_keys:
            columns = Header(keys, kind, choice).choose(place, rows_by_keys[keys])
            if columns is None:
                present = name_some(keys, 10) if keys else "none"
                offer = choice.offer("name", "caption")
                raise DivcapError(f"{place}: needs the keys {choice.wanted(kind)}, but has {present}{offer}")
            if kind is PREDICTIONS:
                # Either this record or an earlier one may be the one that lacks its prediction.
                for earlier in columns_by_keys.values():
                    _refuse_fallback(place, complete=columns, lacking=earlier, choice=choice)
                    _refuse_fallback(place, complete=earlier, lacking=columns, choice=choice)
            columns_by_keys[keys] = columns
        yield RawRow(place, columns_by_keys[keys], list(record.values()))


def _refuse_fallback(place: str, complete: Columns, lacking: Columns, choice: ColumnChoice) -> None:
    """A record that lacks its prediction must not pass off its human caption as one."""
    caption_positions = complete.values
    fallback_position = lacking.values[0]
    better = complete.header[caption_positions[0]]
    fallback = lacking.header[fallback_position]
    # The complete record has the fallback's key too, but its captions were taken from a better one.
    if fallback in complete.header and complete.header.index(fallback) not in caption_positions:
        offer = choice.offer("caption")
        raise DivcapError(f"{place}: some records have {better!r}, and others only {fallback!r}{offer}")


def _flat_record(place: str, value: Any, choice: ColumnChoice) -> Record:
    if is_conversation(value):
        value = {"messages": value}
    record = with_plain_answers(_as_object(place, value))
    if choice.caption is None:
        return record
    return _with_inner_column(record, choice.caption)


def _with_inner_column(record: Record, heading: str) -> Record:
    """The user may name a key of the captions' own objects, such as `raw` in `"sentences": [{"raw": …}]`."""
    if plain_heading(heading) in map(plain_heading, record):
        return record
    for value in record.values():
        items = value if isinstance(value, list) else [value]
        if items and all(isinstance(item, dict) and heading in item for item in items):
            return record | {heading: [_joined_if_tokens(heading, item[heading]) for item in items]}
    return record


def _joined_if_tokens(heading: str, value: Any) -> Any:
    if heading == "tokens" and isinstance(value, list):
        return " ".join(map(str, value))
    return value


def _find_records(
    path: Path, documents: list[Located], kind: TableKind, choice: ColumnChoice
) -> Iterable[Located]:
    """Each line of JSON Lines is a record. A file with one value may have any of several shapes."""
    if len(documents) != 1:
        return documents
    value = documents[0].value
    if is_conversation(value):
        return documents
    if isinstance(value, list):
        return _numbered(f"{path}, record", value)
    return _records_in_an_object(path, documents[0], kind, choice)


def _records_in_an_object(
    path: Path, document: Located, kind: TableKind, choice: ColumnChoice
) -> Iterable[Located]:
    """Work out which shape the file's top-level object has, and give its records."""
    top = with_plain_answers(_as_object(*document))
    top_by_plain_key = _with_plain_keys(document.place, top)
    header = Header(top, kind, choice)
    object_lists = {key: value for key, value in top.items() if _holds_objects(value)}

    # A list of objects is a table if its first object has a key that can name a clip.
    tables = {}
    for key, items in object_lists.items():
        if Header(items[0], kind, choice).name_groups:
            tables[key] = items

    # The top object's own key for names, and what it holds: one name, or a column of them.
    name_key = ""
    if header.name_groups:
        best_name_positions = header.name_groups[0]
        name_key = list(top)[best_name_positions[0]]
    names = top.get(name_key)
    if plain_heading(name_key) in FILE_HEADINGS and isinstance(names, str):
        tables = {}  # It is one record, and its captions may be objects that have ids.

    has_annotation_table = "annotations" in map(plain_heading, tables)
    # A key such as `audios` is no clip's name if it holds a list of objects, as COCO's list of clips does.
    has_own_clip_name = name_key != "" and name_key not in object_lists
    if has_annotation_table or ("annotations" in top_by_plain_key and not has_own_clip_name):
        return _coco_records(path, top_by_plain_key)

    if header.name_groups and header.value_groups and not tables:
        return _records_from_columns(path, top) if _is_a_column(names) else [document]

    if len(tables) > 1 and all(known_split(key) for key in tables):
        return _records_from_splits(path, tables)

    if len(object_lists) == 1:
        [records] = object_lists.values()
        return _numbered(f"{path}, record", records)

    # A key such as "sound" or "text" may be a column's heading, or a clip's name in a mapping by clip. With
    # fewer than three keys, the object is taken for one record that lacks its name or its caption, so that
    # `record_rows` reports the missing key. With more, it is taken for a mapping by clip.
    has_a_column = bool(header.name_groups or header.value_groups)
    if not top or (has_a_column and len(top) < 3):
        return [document]
    return _records_keyed_by_clip(path, document.value, kind)


def _is_a_column(names: Any) -> bool:
    """Whether `names` holds many clips' names. A list of one item, or an object with a `path`, is the name
    of a single clip."""
    if isinstance(names, dict):
        return "path" not in names
    return isinstance(names, list) and len(names) != 1


def _records_from_splits(path: Path, splits: dict[str, list[Any]]) -> Iterator[Located]:
    for split, records in splits.items():
        for place, record in _numbered(f"{path}, {split} record", records):
            yield Located(place, {"split": split} | _as_object(place, record))


def _records_keyed_by_clip(path: Path, clips: dict[str, Any], kind: TableKind) -> Iterator[Located]:
    """An entry is a conversation, a caption, a record, or a list of captions or of records."""
    for key, entry in clips.items():
        is_several = _holds_objects(entry) and not is_conversation(entry)
        items = entry if is_several else [entry]
        for item in items:
            fields = item if isinstance(item, dict) else {kind.usual_heading: item}
            yield Located(f"{path}, entry {key!r}", fields | {"key": key})


def _records_from_columns(path: Path, top: dict[str, Any]) -> Iterable[Located]:
    """A list or a mapping for each column, as pandas writes."""
    columns = {}
    for heading, column in top.items():
        if isinstance(column, list):
            columns[heading] = dict(enumerate(column))
        elif isinstance(column, dict):
            columns[heading] = column
    rows = next(iter(columns.values())).keys()
    if any(column.keys() != rows for column in columns.values()):
        raise DivcapError(f"{path}: the columns {name_some(list(columns))} do not have the same rows")
    records = []
    for row in rows:
        records.append({heading: column[row] for heading, column in columns.items()})
    return _numbered(f"{path}, record", records)


def _coco_records(path: Path, parts: dict[str, Any]) -> Iterator[Located]:
    """Annotations joined to their clips. Clips come in the order of their first annotation."""
    listing = next((key for key in _COCO_LISTINGS if key in parts), None)
    clips = {} if listing is None else _coco_clips(f"{path}, {listing} entry", parts[listing])
    for place, value in _numbered(f"{path}, annotation", parts["annotations"]):
        annotation = _with_plain_keys(place, value)
        if listing is not None:
            links = [annotation.pop(key) for key in _COCO_LINKS if key in annotation]
            link = as_text(place, links[0]) if links else None
            if link not in clips:
                raise DivcapError(f"{place}: its audio_id or image_id, {link!r}, is not among the {listing}")
            annotation = clips[link] | annotation
        yield Located(place, annotation)


def _coco_clips(place_of_entries: str, entries: Any) -> dict[str, Record]:
    """Maps the id of each clip in COCO's list to the fields that the clip's annotations inherit."""
    listed = [(place, _with_plain_keys(place, clip)) for place, clip in _numbered(place_of_entries, entries)]
    keys_in_use = {key for _, clip in listed for key in clip}
    name_key = next((key for key in FILE_HEADINGS if key in keys_in_use), None)

    clips: dict[str, Record] = {}
    for place, clip in listed:
        if name_key is not None and name_key not in clip:
            raise DivcapError(f"{place}: has no file name, though other entries have one")
        clip_id = as_text(place, clip.get("id"))
        if not clip_id or clip_id in clips:
            raise DivcapError(f"{place}: needs an id of its own, but has {clip.get('id')!r}")
        # A clip's own `caption` or `tags` would be taken for an annotation's.
        fields = {key: value for key, value in clip.items() if not key.startswith(("caption", "tag"))}
        # The id has two uses. As `clipid` it names the clip if `Header` finds no better column, such as a
        # file name. As COCO_ID it lets predictions refer to the clip by its id.
        clips[clip_id] = {"clipid": clip_id, **fields, COCO_ID: clip_id}
    return clips


def _numbered(place: str, records: Any) -> list[Located]:
    if not isinstance(records, list):
        raise DivcapError(f"{place} 1: expected a list, found {excerpt(records)}")
    return [Located(f"{place} {number}", record) for number, record in enumerate(records, 1)]


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _as_object(place: str, value: Any) -> Record:
    if not isinstance(value, dict):
        raise DivcapError(f"{place}: expected an object, found {excerpt(value)}")
    return value


def _with_plain_keys(place: str, value: Any) -> Record:
    return {plain_heading(key): part for key, part in _as_object(place, value).items()}
