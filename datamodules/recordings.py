"""Finds the recording that each clip was cut from, if the table has a column that names it."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from divcap.errors import DivcapError
from divcap.files.suffixes import is_file_name
from divcap.messages import tell_once
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.columns import mostly, plain_heading

_UNKNOWN = ("", "na", "nan", "none", "null", "unknown", "notfound")
"""What tables say for no source, once case and punctuation are removed."""
_VAGUE_HEADINGS = ("source", "src", "url")
"""Such a column may as well name a collection ("freesound"), an author or a kind of sound."""
_FEWEST_RECORDINGS = 3
"""A vague column with fewer different values than there are splits is not taken for recordings."""
_MOST_CLIPS_OF_A_NAMED_RECORDING = 10


def source_recordings(
    rows: Sequence[CaptionedClip], table: Path, choice: ColumnChoice
) -> dict[CaptionedClip, str]:
    """Maps each clip to the recording that the table names for it, so that the clips of one recording can be
    kept in one split. The result is empty if no two clips share a recording, since no split can then leak."""
    heading = next((row.source_heading for row in rows if row.source_heading), None)
    if heading is None and choice.source is not None:
        raise DivcapError(f"{table}: has no column {choice.source!r} to name the clips' source recordings")
    recordings = {row: _tidied(row.source) for row in rows if plain_heading(row.source) not in _UNKNOWN}
    values = list(recordings.values())
    if heading is None or len(set(values)) == len(values):
        return {}
    is_vague_guess = choice.source is None and plain_heading(heading) in _VAGUE_HEADINGS
    if is_vague_guess and not _look_like_recordings(values):
        tell_once(
            f"{table}: the column {heading!r} holds values such as {values[0][:40]!r}, so it is not taken "
            f"to name the recordings that the clips were cut from{choice.offer('source')}"
        )
        return {}
    tell_once(
        f"{table}: the column {heading!r} names the clips' source recordings, {len(set(values)):,} in all; "
        "the clips of one recording belong in one split"
    )
    return recordings


def _tidied(source: str) -> str:
    """pandas writes the id 100032 as 100032.0 in a column that has an empty cell."""
    return unicodedata.normalize("NFKC", source).removesuffix(".0")


def _look_like_recordings(values: list[str]) -> bool:
    """Whether the values seem to name recordings. Numbers, files and addresses do. Plain words do only if
    few clips share each word, since a collection or a kind of sound would have many."""
    different = len(set(values))
    if different < _FEWEST_RECORDINGS:
        return False
    return mostly(values, _is_identifier) or len(values) <= _MOST_CLIPS_OF_A_NAMED_RECORDING * different


def _is_identifier(value: str) -> bool:
    return is_file_name(value) or "/" in value or any(character.isdigit() for character in value)
