"""ROUGE-L as pycocoevalcap computes it."""

from collections.abc import Sequence

from divcap.text.words import UNKNOWN_WORD

_BETA = 1.2


def rouge_l(candidate: Sequence[str], references: Sequence[Sequence[str]]) -> float:
    """The F-score of the best precision and the best recall, which may be of different references."""
    # Each word's places in the candidate, as the bits of one integer.
    places: dict[str, int] = {}
    for position, word in enumerate(candidate):
        places[word] = places.get(word, 0) | (1 << position)
    for never_matches in (UNKNOWN_WORD, ""):
        places.pop(never_matches, None)

    precision = 0.0
    recall = 0.0
    for reference in references:
        common = _common_length(places, len(candidate), reference)
        if common > 0:
            precision = max(precision, common / len(candidate))
            recall = max(recall, common / len(reference))
    if recall == 0:
        return 0.0
    return (1 + _BETA**2) * precision * recall / (recall + _BETA**2 * precision)


def _common_length(places: dict[str, int], length: int, reference: Sequence[str]) -> int:
    """The length of the longest common subsequence, by the bit-parallel algorithm.

    `row` is one row of the usual table. A bit is 0 at each place where the row's value rises by one.
    """
    all_ones = (1 << length) - 1
    row = all_ones
    for word in reference:
        matches = row & places.get(word, 0)
        row = ((row + matches) | (row - matches)) & all_ones
    return length - row.bit_count()
