"""A row of a catalog, which knows which of its cells the user has edited.

A row's record, in the column `divcap_record`, holds a fingerprint of the file and a checksum of each text
that divcap last wrote in the row. A cell that no longer matches its checksum is the user's. The table needs
nothing else to tell edits apart, however it was sorted, copied or saved.
"""

import re
import unicodedata
import zlib
from collections.abc import Mapping
from functools import lru_cache

from divcap.errors import DivcapError
from divcap.tables.delimited import quote_formula, unquote_formula

FILE_NAME = "file_name"
CAPTION = "caption"
CONFIDENCE = "confidence"
HEARD = "heard"
SECONDS = "seconds"
SOURCE = "caption_source"
STATUS = "file_status"
CAT_ID = "CatID"
CATEGORY = "Category"
SUBCATEGORY = "SubCategory"
MODEL_CAPTION = "model_caption"
RECORD = "divcap_record"

FIRST_COLUMNS = (FILE_NAME, CAPTION, CONFIDENCE, HEARD, SECONDS)
COLUMNS = (*FIRST_COLUMNS, SOURCE, STATUS, CAT_ID, CATEGORY, SUBCATEGORY, MODEL_CAPTION, RECORD)
EDITABLE_COLUMNS = (CAPTION, HEARD, CAT_ID, CATEGORY, SUBCATEGORY)
"""The columns in which an edit is kept, in the order of their checksums in a record."""

FROM_MODEL = "model"
FROM_USER = "user"
FROM_EARLIER_CATALOG = "earlier catalog"
"""A caption's source is one of these three, or the name of the corrected file that it came from."""
MISSING = "missing"
UNREADABLE = "unreadable"
"""A file's status is one of these two, or blank."""

RECORD_VERSION = 1
# It starts with a letter, so that no spreadsheet takes it for a number, a date or a formula.
_RECORD = re.compile(r"v1-(?P<fingerprint>[0-9a-f]{20})-(?P<checksums>[0-9a-f]{40})")
_CHECKSUM_LENGTH = 8
_INHERITED = "inherited: "
"""Goes before an inherited caption in its checksum, so that the mark lapses when the caption is edited."""


def tidy(text: str) -> str:
    """The text with one form of spaces and accents, since saving in another program can change those."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


@lru_cache(maxsize=2**16)
def _checksum(text: str) -> str:
    return f"{zlib.crc32(tidy(text).encode()):08x}"


_CHECKSUM_OF_A_BLANK = _checksum("")


class CatalogRow:
    """`cells` stay exactly as they were read, unless they are given another value."""

    def __init__(self, cells: list[str], positions: Mapping[str, int]) -> None:
        self.cells = cells
        self._positions = positions
        self.fingerprint = ""
        """A hash of the file's content. It is blank in a row that has no record yet."""
        self._checksums = dict.fromkeys(EDITABLE_COLUMNS, _CHECKSUM_OF_A_BLANK)

    def __getitem__(self, column: str) -> str:
        return unquote_formula(self.cells[self._positions[column]])

    def __setitem__(self, column: str, value: str) -> None:
        if self[column] != value:
            self.cells[self._positions[column]] = quote_formula(value)

    @property
    def name(self) -> str:
        return self[FILE_NAME]

    @property
    def correction(self) -> str:
        """The caption, if the user wrote it. Clearing the cell takes a correction back."""
        is_users = self.is_edited(CAPTION) and not self.is_inherited
        return tidy(self[CAPTION]) if is_users else ""

    @property
    def is_inherited(self) -> bool:
        """Whether the caption is one that either the user or an earlier model wrote, and nothing says which.

        Such a caption is kept as an edit is, but it does not spread.
        """
        return self._checksums[CAPTION] == _checksum(_INHERITED + self[CAPTION])

    def inherit(self) -> None:
        self._checksums[CAPTION] = _checksum(_INHERITED + self[CAPTION])

    def is_edited(self, column: str) -> bool:
        return _checksum(self[column]) != self._checksums[column]

    def claim(self, column: str) -> None:
        """Count what the cell now holds as written by divcap."""
        self._checksums[column] = _checksum(self[column])

    def fill(self, column: str, value: str) -> None:
        """Write divcap's value, unless the user has edited the cell."""
        is_cleared_caption = column == CAPTION and not self[CAPTION].strip()
        if is_cleared_caption or not self.is_edited(column):
            self[column] = value
            self.claim(column)

    def correct(self, caption: str) -> None:
        """Write the user's caption, which is theirs even if divcap had written the same words."""
        self[CAPTION] = caption
        if not self.correction:
            # Any caption differs from a blank, and so counts as an edit.
            self._checksums[CAPTION] = _CHECKSUM_OF_A_BLANK

    def read_record(self, place: str) -> None:
        """Take the fingerprint and the checksums from the record's cell. `place` is for messages."""
        text = self[RECORD].strip().lower()
        if not text:
            return
        record = _RECORD.fullmatch(text)
        if record is None:
            raise DivcapError(f"{place}: {_what_is_wrong_with(text)}")
        self.fingerprint = record["fingerprint"]
        for number, column in enumerate(EDITABLE_COLUMNS):
            start = number * _CHECKSUM_LENGTH
            self._checksums[column] = record["checksums"][start : start + _CHECKSUM_LENGTH]

    def write_record(self) -> None:
        if self.fingerprint:
            self[RECORD] = f"v{RECORD_VERSION}-{self.fingerprint}-{''.join(self._checksums.values())}"


def _what_is_wrong_with(record: str) -> str:
    version = re.match(r"v(\d{1,9})-", record)
    if version and int(version[1]) > RECORD_VERSION:
        return (
            f"has format version {version[1]}, and this divcap reads up to {RECORD_VERSION}; upgrade divcap"
        )
    return (
        f"the column {RECORD} holds {record[:70]!r}, which divcap did not write. If the row's cells have "
        "shifted, move them back; otherwise clear that cell"
    )
