"""CIDEr-D as pycocoevalcap computes it, and coverage, which is made of the same similarities."""

from collections.abc import Iterator

import numpy as np

from divcap.metrics.ngrams import ORDERS, Join, NgramTable, indices_by_value

_LENGTH_SIGMA = 6.0
_SCALE = 10


class Cider:
    """A table's n-grams, weighted by how few clips have them in a reference.

    `references` and `candidates` are masks over the table's captions.
    """

    def __init__(self, table: NgramTable, references: np.ndarray) -> None:
        self._table = table
        self._references = references
        self._reference_entries = table.entries_of(references)
        reference_groups = table.group[self._reference_entries]
        self._join = Join(reference_groups, table.groups)

        is_referenced = np.zeros(table.groups)
        is_referenced[reference_groups] = 1
        clips_with_ngram = np.bincount(table.group_ngram, is_referenced)
        idf = np.log(table.clips) - np.log(np.maximum(clips_with_ngram, 1))
        self._weight = table.count * idf[table.group_ngram][table.group]
        self._norm = np.sqrt(table.sum_by_order(slice(None), self._weight**2))
        self._norm[self._norm == 0] = 1

    def of_candidates(self, candidates: np.ndarray) -> np.ndarray:
        """Each candidate's CIDEr-D against all of its clip's references."""
        table = self._table
        totals = np.zeros(len(table.clip))
        for candidate, _, similarity in self._matches(table.entries_of(candidates)):
            totals += np.bincount(candidate, similarity, minlength=len(totals))
        reference_counts = np.bincount(table.clip[self._references], minlength=table.clips)
        return _SCALE * totals[candidates] / (ORDERS * reference_counts[table.clip[candidates]])

    def coverage(self, candidates: np.ndarray) -> np.ndarray:
        """For each clip, the mean over its references of the CIDEr-D of the candidate that fits it best.

        A caption that is both a candidate and a reference does not cover itself.
        """
        table = self._table
        entries = table.entries_of(candidates)
        best = np.zeros(len(table.clip))
        # Within one slot each reference meets one candidate, so a sum by reference is that pair's score.
        for in_slot in indices_by_value(table.slot[table.caption[entries]]):
            totals = np.zeros(len(table.clip))
            for candidate, reference, similarity in self._matches(entries[in_slot]):
                differ = candidate != reference
                totals += np.bincount(reference[differ], similarity[differ], minlength=len(totals))
            best = np.maximum(best, totals)

        clip = table.clip[self._references]
        scores = _SCALE * best[self._references] / ORDERS
        return np.bincount(clip, scores) / np.bincount(clip)

    def _matches(self, entries: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each n-gram that a candidate's entry shares with a reference: the candidate, the reference,
        and that n-gram's part of their similarity."""
        table = self._table
        for i, j in self._join.pairs(table.group[entries]):
            ours = entries[i]
            theirs = self._reference_entries[j]
            candidate = table.caption[ours]
            reference = table.caption[theirs]
            order = table.order[ours]

            similarity = np.minimum(self._weight[ours], self._weight[theirs]) * self._weight[theirs]
            similarity /= self._norm[candidate, order] * self._norm[reference, order]
            # pycocoevalcap's length penalty compares bigram counts, which differ by as much as word counts.
            gap = table.length[candidate] - table.length[reference]
            similarity *= np.exp(-(gap**2) / (2 * _LENGTH_SIGMA**2))
            yield candidate, reference, similarity
