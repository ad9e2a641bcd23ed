"""Captions as subtitlers write sounds: `[dog barks]`."""

import re

from divcap.text.words import sense_stems

_BETWEEN_CLAUSES = re.compile(r" (?:and then|followed by|along with|and|while|as|with|then) ")
_FILLERS = re.compile(
    r"\b(?:(?:the )?sounds? of|there (?:is|are)|(?:can be|is|are) heard|an?|the|some|is|are"
    r"|(?:in|into) the (?:background|distance|foreground)|(?:several|multiple|many|a few) times)\b(?: |$)"
)
_MOST_CLAUSES = 3
"""A caption names up to three sounds, and a subtitle must lose none of them."""


def _clauses(caption: str) -> list[str]:
    """The first few, without articles and fillers. A caption of nothing else is kept whole."""
    clauses = [_FILLERS.sub("", clause).strip() for clause in _BETWEEN_CLAUSES.split(caption)]
    clauses = [clause for clause in clauses if clause]
    if not clauses and caption.strip():
        return [caption.strip()]
    return clauses[:_MOST_CLAUSES]


def subtitle(caption: str) -> str:
    """Empty for an empty caption."""
    clauses = _clauses(caption)
    return f"[{', '.join(clauses)}]" if clauses else ""


def same_sounds(first: str, second: str) -> bool:
    """Whether each clause of either caption has one in the other that says much the same."""
    return _says_all_of(first, second) and _says_all_of(second, first)


def _says_all_of(caption: str, other: str) -> bool:
    own_clauses = _clauses(caption)
    return all(any(_is_alike(own, clause) for own in own_clauses) for clause in _clauses(other))


def _is_alike(first: str, second: str) -> bool:
    """Whether two clauses share more than half of their stems."""
    first_stems = set(sense_stems(first.split()))
    second_stems = set(sense_stems(second.split()))
    return first == second or 2 * len(first_stems & second_stems) > len(first_stems | second_stems)
