"""ROUGE-L as pycocoevalcap computes it."""

from collections.abc import Sequence

from divcap.text.words import UNKNOWN_WORD

_BETA = 1.2


def rouge_l(candidate: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The F-score of the best precision and the best recall, which may be of different references."""
    places: dict[str, int] = {}
    for position, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << position
    for never_matches in (UNKNOWN_WORD, ""):
        places.pop(never_matches, None)
    precision = recall = 0.0
    for reference in references:
        if common := _common_length(places, len(candidate), reference):
            precision, recall = max(precision, common / len(candidate)), max(recall, common / len(reference))
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision) if recall else 0.0


def _common_length(places: dict[str, int], length: int, reference: Sequence[str]) -> int:
    """The longest common subsequence, with a row of its table held as the bits of one integer."""
    row = ones = (1 << length) - 1
    for word in reference:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & ones
    return length - row.bit_count()
