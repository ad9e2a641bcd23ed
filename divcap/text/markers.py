"""The special tokens, such as <eos>, that models leave around their captions. They are not words."""

import re

from divcap.text.words import UNKNOWN_WORD

_NAMES = "sos|bos|eos|eot|pad|cls|sep|start|end|endoftext"
_IN_ANGLE_BRACKETS = rf"(?i:</?(?:s|{_NAMES}|(?:start|end|begin)_of_\w+)>)"
_BETWEEN_BARS = r"<\|[^<>|\s]+\|>"
# People write [end] too, so most names count in square brackets only in capitals.
_IN_SQUARE_BRACKETS = rf"\[(?:{_NAMES.upper()}|cls|sep|pad)\]"
_MARKER = re.compile(f"{_IN_ANGLE_BRACKETS}|{_BETWEEN_BARS}|{_IN_SQUARE_BRACKETS}")
_UNKNOWN = re.compile(r"(?i)\[unk\]|<\|unk\|>")


def without_markers(caption: str) -> str:
    if "<" not in caption and "[" not in caption:
        return caption
    text = _UNKNOWN.sub(UNKNOWN_WORD, caption)
    return " ".join(_MARKER.sub(" ", text).split())
