"""BLEU as pycocoevalcap computes it, from statistics that add up over clips.

A row of statistics has ten columns: the matched n-grams of each order, all n-grams of each order, the
caption's length, and the closest reference's length. Captions are chosen by masks over the table's captions.
"""

import numpy as np

from divcap.metrics.ngrams import ORDERS, NgramTable

MATCHED = slice(0, ORDERS)
TOTAL = slice(ORDERS, 2 * ORDERS)
LENGTH = 2 * ORDERS
REFERENCE_LENGTH = 2 * ORDERS + 1

# pycocoevalcap's guards against zero, which show in the scores of short captions.
_NUMERATOR_GUARD = 1e-15
_DENOMINATOR_GUARD = 1e-9


def bleu(statistics: np.ndarray) -> np.ndarray:
    """(rows, 10) statistics → (rows, 4) BLEU-1 to BLEU-4."""
    precision = _guarded_ratio(statistics[:, MATCHED], statistics[:, TOTAL])
    length_ratio = _guarded_ratio(statistics[:, LENGTH], statistics[:, REFERENCE_LENGTH])
    brevity_penalty = np.exp(np.minimum(1 - 1 / length_ratio, 0))
    geometric_means = np.cumprod(precision, axis=1) ** (1 / np.arange(1, ORDERS + 1))
    return geometric_means * brevity_penalty[:, None]


def bleu_statistics(table: NgramTable, candidates: np.ndarray, references: np.ndarray) -> np.ndarray:
    """A row for each candidate, against its clip's references."""
    reference_counts = np.where(references[table.caption], table.count, 0)
    return _statistics(table, candidates, references, _group_maximum(table, reference_counts))


def mutual_statistics(table: NgramTable, members: np.ndarray) -> np.ndarray:
    """A row for each member, against its clip's other members. A clip has none or several."""
    counts = np.where(members[table.caption], table.count, 0)
    # Clipping a count to the largest of the others is clipping it to the group's second largest.
    largest = _group_maximum(table, counts)
    is_largest = counts == largest[table.group]
    is_tied = np.bincount(table.group[is_largest], minlength=table.groups) > 1
    largest_of_the_rest = _group_maximum(table, np.where(is_largest, 0, counts))
    second_largest = np.where(is_tied, largest, largest_of_the_rest)
    return _statistics(table, members, members, second_largest)


def _guarded_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return (numerator + _NUMERATOR_GUARD) / (denominator + _DENOMINATOR_GUARD)


def _group_maximum(table: NgramTable, counts: np.ndarray) -> np.ndarray:
    largest = np.zeros(table.groups, counts.dtype)
    np.maximum.at(largest, table.group, counts)
    return largest


def _statistics(
    table: NgramTable, candidates: np.ndarray, references: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """`allowed` says, for each group, how many of a candidate's uses of that n-gram can match."""
    entries = table.entries_of(candidates)
    clipped = np.minimum(table.count[entries], allowed[table.group[entries]])
    matched = table.sum_by_order(entries, clipped)[candidates]
    length = table.length[candidates]
    total = np.maximum(length[:, None] - np.arange(ORDERS), 0)
    return np.column_stack([matched, total, length, _closest_lengths(table, candidates, references)])


def _closest_lengths(table: NgramTable, candidates: np.ndarray, references: np.ndarray) -> np.ndarray:
    """The length of the nearest reference other than the candidate itself. A tie goes to the shorter."""
    # Lay all lengths on one line, with the clips so far apart that a clip's own references are the nearest.
    spacing = 2 * (table.length.max() + 1)
    position = table.clip * spacing + table.length
    line = np.concatenate([[-spacing], np.sort(position[references]), [table.clips * spacing]])

    own = position[candidates]
    first_equal = np.searchsorted(line, own, side="left")
    first_longer = np.searchsorted(line, own, side="right")
    shorter_by = own - line[first_equal - 1]
    longer_by = line[first_longer] - own
    gap = np.where(shorter_by <= longer_by, -shorter_by, longer_by)

    equally_long = first_longer - first_equal
    equally_long[references[candidates]] -= 1  # A candidate is not its own reference.
    gap[equally_long > 0] = 0
    return table.length[candidates] + gap
