"""The words of a caption, as training reads them, and simple rules about English words."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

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

SAME_SENSE = {"speech": "speak", "talk": "speak", "mal": "man", "femal": "woman"}
"""Stems that say one thing, so that "a man speaks and a male talks" repeats itself."""

_LONG_SENTENCE = 20
_ARTICLES = frozenset(["a", "an", "the"])
_NEED_A_NOUN = _ARTICLES.union(["of", "with", "into", "at", "from", "their"])
_BEGIN_NO_NOUN = frozenset(
    ["and", "or", "of", "with", "into", "at", "from", "to", "in", "on", "by", "is", "are"]
)

_ASCII_WORD = re.compile(r"<unk>|[a-z0-9]+(?:['-][a-z0-9]+)*")
_SPACED_WORD = re.compile(r"<unk>|[^\s'<>-]+(?:['-][^\s'<>-]+)*")
# Typeset apostrophes and hyphens become plain. Soft hyphens and emoji selectors are invisible, and go.
_TYPOGRAPHY = str.maketrans({"’": "'", "\u2010": "-", "\u2011": "-", "\u00ad": None, "\ufe0f": None})
# Zero-width joiners belong to Persian and Indic words. Emoji have them too, and leave them behind.
_JOINERS = "\u200c\u200d"
_KEPT_SYMBOLS = "'-<>" + _JOINERS


def split_words(caption: str) -> list[str]:
    """Lower-case, and drop punctuation except hyphens and apostrophes inside a word."""
    if caption.isascii():
        return _ASCII_WORD.findall(caption.lower())
    text = unicodedata.normalize("NFC", caption.lower()).translate(_TYPOGRAPHY)
    text = "".join(character if _can_be_in_a_word(character) else " " for character in text)
    return [word for word in _SPACED_WORD.findall(text) if word.strip(_JOINERS)]


def _can_be_in_a_word(character: str) -> bool:
    # Letters, marks and numbers. `\w` would cut Indic and Thai words at their vowel signs, which are marks.
    return character in _KEPT_SYMBOLS or unicodedata.category(character)[0] in "LMN"


def is_broken(words: Sequence[str]) -> bool:
    """What `broken_share` counts: a caption that is empty, stops short, loops or is word salad."""
    return stops_short_or_loops(words) or _is_word_salad(words)


def stops_short_or_loops(words: Sequence[str]) -> bool:
    """Whether a caption is empty, ends in a word such as "and", or repeats a trigram."""
    if not words or words[-1] in DANGLING_WORDS:
        return True
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(trigrams)) < len(trigrams)


def _is_word_salad(words: Sequence[str]) -> bool:
    """Each sign is one that people's captions almost never show."""
    return FUNCTION_WORDS.issuperset(words) or _stutters(words) or _overuses_words(words)


def _stutters(words: Sequence[str]) -> bool:
    """People write "beep beep", or slip once as in "the is wind". Two such pairs are no longer a slip."""
    odd_pairs = 0
    for word, following in pairwise(words):
        if word == following and word in FUNCTION_WORDS:
            return True
        if word == following or (word in _NEED_A_NOUN and following in _BEGIN_NO_NOUN):
            odd_pairs += 1
    return odd_pairs >= 2


def _overuses_words(words: Sequence[str]) -> bool:
    """Whether half of a sentence's words are repeats, or one word is more than a third of them."""
    repeats = len(words) - len(set(words))
    if repeats < 2:
        return False
    # Longer texts repeat more of their words, and so does text that is scored by character.
    if len(words) <= _LONG_SENTENCE and repeats >= len(words) / 2:
        return True
    for word, uses in Counter(words).items():
        # "A man gives a speech to a crowd" is sound, so an article may come to just under half.
        is_overused = uses >= len(words) / 2 if word in _ARTICLES else uses > len(words) / 3
        if uses >= 3 and is_overused:
            return True
    return False


def stem(word: str) -> str:
    """Enough of an English word to tell that "passes" and "passing" are one."""
    root = word.removesuffix("'s")
    root = re.sub(r"(?<=\w{2})(ies|ied)$", "y", root)
    root = re.sub(r"(?<=\w{3})(ing|ed|es|ly|s|e)$", "", root)
    return re.sub(r"(?<=\w{2})(\w)\1$", r"\1", root)  # "Humming" has left "humm".


def sense_stems(words: Sequence[str]) -> list[str]:
    """What a caption says, as one stem for each word that is not a function word."""
    stems = [stem(word) for word in words if word not in FUNCTION_WORDS]
    return [SAME_SENSE.get(root, root) for root in stems]
