"""Scripts written without spaces: Thai, Lao, Tibetan, Myanmar, Khmer, kana and Chinese characters."""

import re
from collections.abc import Iterable

_SYLLABIC = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f"  # Kana and Chinese characters
_ALPHABETIC = "\u0e00-\u109f\u1780-\u17ff"  # Thai, Lao, Tibetan, Myanmar and Khmer
_CHARACTER = re.compile(f"[{_SYLLABIC}{_ALPHABETIC}]")
# A run of this many characters is rarely one word. Scripts with vowel signs have longer words.
_PHRASE = re.compile(f"[{_SYLLABIC}]{{7}}|[{_ALPHABETIC}]{{16}}")
_SPACED = re.compile(rf"{_CHARACTER.pattern}\s+{_CHARACTER.pattern}")
# Even a table with spaces may hold a few long loanwords, and captions of one word.
_TOLERATED_SHARE = 0.2


def unsegmented(captions: Iterable[str]) -> list[str]:
    """The captions in those scripts that lack spaces between their words, unless they are only a few."""
    in_script = [caption for caption in captions if not caption.isascii() and _CHARACTER.search(caption)]
    joined = [caption for caption in in_script if _PHRASE.search(caption) or not _SPACED.search(caption)]
    return joined if len(joined) > _TOLERATED_SHARE * len(in_script) else []


def space_characters(caption: str) -> str:
    """Each character of those scripts becomes a word."""
    return _CHARACTER.sub(r" \g<0> ", caption)
