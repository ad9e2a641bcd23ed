"""Self-BLEU, as Xu et al. compute it: each caption's sentence BLEU-4, with all the others as its references.

Theirs is NLTK's `sentence_bleu` with smoothing method 1. A blank scores 1 here, where NLTK gives it 0.
"""

import numpy as np

from divcap.metrics.bleu import LENGTH, MATCHED, REFERENCE_LENGTH, TOTAL, mutual_statistics
from divcap.metrics.ngrams import ORDERS, Words, count_ngrams

_SMOOTHING = 0.1
"""What NLTK counts for an order that has no match."""


class SelfBleuScores:
    def __init__(self, captions: list[Words]) -> None:
        """There must be at least two."""
        self._table = count_ngrams([captions])
        self._statistics = mutual_statistics(self._table, np.ones(len(captions), bool))
        self.scores = _smoothed_bleu(self._statistics)
        """One for each caption."""

    def gifts(self) -> np.ndarray:
        """For each caption, how much the others' scores would fall in sum if it were left out.

        A caption is scored and is also a reference, and an interval that overlooks the second is too narrow.
        This counts the n-grams that exactly two captions have, since any other stays matched or unmatched.
        """
        table = self._table
        captions = len(self.scores)
        holders = np.bincount(table.group)
        entries = np.flatnonzero(holders[table.group] == 2)
        partners = entries.reshape(-1, 2)[:, ::-1].ravel()  # The two entries of a group are neighbours.
        matches = np.minimum(table.count[entries], table.count[partners])

        # For each pair of a taker and a giver: the matches of each order that the taker owes to the giver.
        pair_keys = table.caption[entries] * captions + table.caption[partners]
        pairs, pair_of_entry = np.unique(pair_keys, return_inverse=True)
        taker, giver = np.divmod(pairs, captions)
        owed = np.zeros((len(pairs), ORDERS))
        np.add.at(owed, (pair_of_entry, table.order[entries]), matches)

        without_giver = self._statistics[taker]
        without_giver[:, MATCHED] -= owed
        return np.bincount(giver, self.scores[taker] - _smoothed_bleu(without_giver), minlength=captions)


def _smoothed_bleu(statistics: np.ndarray) -> np.ndarray:
    matched = statistics[:, MATCHED]
    length = statistics[:, LENGTH]
    precision = np.where(matched > 0, matched, _SMOOTHING) / np.maximum(statistics[:, TOTAL], 1)
    brevity_penalty = np.exp(np.minimum(1 - statistics[:, REFERENCE_LENGTH] / np.maximum(length, 1), 0))

    scores = precision.prod(axis=1) ** (1 / ORDERS) * brevity_penalty
    shares_no_word = matched[:, 0] == 0
    scores[shares_no_word] = 0
    scores[length == 0] = 1
    return scores
