"""Tables of captions, tags and predictions, in the forms that people save them in."""

from divcap.tables.captions import CaptionedClip, read_captions, read_tags
from divcap.tables.columns import ColumnChoice
from divcap.tables.predictions import read_predictions, write_predictions

__all__ = [
    "CaptionedClip",
    "ColumnChoice",
    "read_captions",
    "read_predictions",
    "read_tags",
    "write_predictions",
]
