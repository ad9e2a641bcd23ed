"""The one way that captions are split into words, for training and for scoring."""

import re
import unicodedata
from collections.abc import Sequence

UNKNOWN_WORD = "<unk>"

DANGLING_WORDS = frozenset(
    ["a", "an", "the", "and", "or", "of", "with", "while", "as", "is", "are", "then", "to", "into"]
)
"""A caption that ends in one of these was cut short."""
ORDER_WORDS = frozenset(
    {"then", "before", "after", "afterward", "afterwards", "later", "first", "finally", "eventually", "until"}
    | {"follow", "follows", "followed", "following", "preceded"}
)
"""A caption with one of these says that something comes before something else."""
FUNCTION_WORDS = DANGLING_WORDS.union(
    ["in", "on", "at", "by", "from", "it", "its", "their", "some", "be", "being"]
)
"""A caption may use these twice without saying anything twice."""

_ASCII_WORD = re.compile(r"<unk>|[a-z0-9]+(?:['-][a-z0-9]+)*")
_SPACED_WORD = re.compile(r"<unk>|[^\s'<>-]+(?:['-][^\s'<>-]+)*")
# Typeset apostrophes and hyphens; then soft hyphens and emoji selectors, which are invisible.
_TYPOGRAPHY = str.maketrans({"’": "'", "\u2010": "-", "\u2011": "-", "\u00ad": None, "\ufe0f": None})
# Persian and Indic words hold joiners, but so do emoji.
_JOINERS = "\u200c\u200d"


def split_words(caption: str) -> list[str]:
    """Lower-case, and drop punctuation except hyphens and apostrophes inside a word."""
    if caption.isascii():
        return _ASCII_WORD.findall(caption.lower())
    text = unicodedata.normalize("NFC", caption.lower()).translate(_TYPOGRAPHY)
    # `\w` would cut Indic and Thai words at their vowel signs, which are marks.
    kept = (c if c in "'-<>" + _JOINERS or unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return [word for word in _SPACED_WORD.findall("".join(kept)) if word.strip(_JOINERS)]


def is_broken(words: Sequence[str]) -> bool:
    """Whether a caption is empty, repeats a trigram, or stops on a word such as "and"."""
    if not words or words[-1] in DANGLING_WORDS:
        return True
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(trigrams)) < len(trigrams)


SAME_SENSE = {"speech": "speak", "talk": "speak", "mal": "man", "femal": "woman"}
"""Stems that say one thing, so that "a man speaks and a male talks" repeats itself."""


def stem(word: str) -> str:
    """Enough of an English word to tell that "passes" and "passing" are one."""
    root = re.sub(r"(?<=\w{2})(ies|ied)$", "y", word.removesuffix("'s"))
    root = re.sub(r"(?<=\w{3})(ing|ed|es|ly|s|e)$", "", root)
    return re.sub(r"(?<=\w{2})(\w)\1$", r"\1", root)


def sense_stems(words: Sequence[str]) -> list[str]:
    """What a caption says, as one stem for each word that is not a function word."""
    return [
        SAME_SENSE.get(root, root) for root in (stem(word) for word in words if word not in FUNCTION_WORDS)
    ]
