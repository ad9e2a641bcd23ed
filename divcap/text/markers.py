"""The marks that models and their training tables put around captions, which are no words."""

import re

from divcap.text.words import UNKNOWN_WORD

_NAMES = "sos|bos|eos|eot|pad|cls|sep|start|end|endoftext"
# People write [end] too, so most names count in square brackets only in capitals.
_MARKER = re.compile(
    rf"(?i:</?(?:s|{_NAMES}|(?:start|end|begin)_of_\w+)>)|<\|[^<>|\s]+\|>|\[(?:{_NAMES.upper()}|cls|sep|pad)\]"
)
_UNKNOWN = re.compile(r"(?i)\[unk\]|<\|unk\|>")


def without_markers(caption: str) -> str:
    if "<" not in caption and "[" not in caption:
        return caption
    return " ".join(_MARKER.sub(" ", _UNKNOWN.sub(UNKNOWN_WORD, caption)).split())
