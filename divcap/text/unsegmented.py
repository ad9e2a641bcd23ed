"""Scripts written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters."""

import re
from collections.abc import Iterable

_SYLLABIC, _ALPHABETIC = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f", "\u0e00-\u109f\u1780-\u17ff"
_CHARACTER = re.compile(f"[{_SYLLABIC}{_ALPHABETIC}]")
# No word is usually this long. Scripts with vowel signs spend more characters on one.
_PHRASE = re.compile(f"[{_SYLLABIC}]{{7}}|[{_ALPHABETIC}]{{16}}")
_SPACED = re.compile(rf"{_CHARACTER.pattern}\s+{_CHARACTER.pattern}")
_MOST_IN_SEGMENTED = 0.2  # A segmented table may hold a few long loanwords, and captions of one word.


def unsegmented(captions: Iterable[str]) -> list[str]:
    """The captions in those scripts that lack spaces between their words, unless they are only a few."""
    in_script = [caption for caption in captions if not caption.isascii() and _CHARACTER.search(caption)]
    joined = [caption for caption in in_script if _PHRASE.search(caption) or not _SPACED.search(caption)]
    return joined if len(joined) > _MOST_IN_SEGMENTED * len(in_script) else []


def space_characters(caption: str) -> str:
    """Each character of those scripts becomes a word."""
    return _CHARACTER.sub(r" \g<0> ", caption)
