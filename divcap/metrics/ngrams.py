"""Every n-gram of every caption as an integer, counted in one sorted table."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, count, pairwise

import numpy as np

from divcap.text.words import UNKNOWN_WORD

ORDERS = 4
"""N-grams of one to four words are counted."""

Words = list[str]


@dataclass(frozen=True)
class NgramTable:
    """One entry for each distinct n-gram of a caption, sorted by clip, then n-gram, then caption.

    A group is the run of entries that share a clip and an n-gram. Only entries of one group can match.
    """

    clips: int

    # One value for each caption. A clip's captions are together, and `slot` is the place among them.
    clip: np.ndarray
    slot: np.ndarray
    length: np.ndarray

    # One value for each entry.
    caption: np.ndarray
    order: np.ndarray  # n - 1
    count: np.ndarray
    group: np.ndarray

    # One value for each group.
    group_ngram: np.ndarray

    @property
    def groups(self) -> int:
        return len(self.group_ngram)

    def entries_of(self, captions: np.ndarray) -> np.ndarray:
        """The indices of the entries of the captions that a mask chooses."""
        return np.flatnonzero(captions[self.caption])

    def sum_by_order(self, entries: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        """Add up a value of each chosen entry, into (captions, ORDERS)."""
        cells = self.caption[entries] * ORDERS + self.order[entries]
        totals = np.bincount(cells, values, minlength=len(self.clip) * ORDERS)
        return totals.astype(np.float64, copy=False).reshape(-1, ORDERS)


def count_ngrams(clips: Sequence[Sequence[Words]]) -> NgramTable:
    captions = list(chain.from_iterable(clips))
    sizes = np.fromiter(map(len, clips), np.int64, len(clips))
    length = np.fromiter(map(len, captions), np.int64, len(captions))
    clip = np.repeat(np.arange(len(clips)), sizes)
    slot = _positions(sizes)
    owner, ngram, order_ends = _number_ngrams(captions, length)

    # One sort of keys that pack (clip, n-gram, slot) is several times faster than a sort by three columns.
    slot_bits = int(sizes.max()).bit_length()
    ngram_bits = int(order_ends[-1]).bit_length()
    clip_shift = ngram_bits + slot_bits
    keys = ((clip << clip_shift) | slot)[owner] | (ngram << slot_bits)
    keys.sort()

    # Equal keys are repeats of an n-gram within one caption, and become one entry.
    entry_starts = np.flatnonzero(_begins_run(keys))
    counts = np.diff(entry_starts, append=len(keys))
    keys = keys[entry_starts]

    begins_group = _begins_run(keys >> slot_bits)
    group = np.cumsum(begins_group) - 1
    group_ngram = _low_bits(keys[begins_group] >> slot_bits, ngram_bits)
    caption = run_starts(sizes)[keys >> clip_shift] + _low_bits(keys, slot_bits)
    order_of_ngram = np.repeat(np.arange(ORDERS), np.diff(order_ends, prepend=0))
    order = order_of_ngram[group_ngram][group]
    return NgramTable(len(clips), clip, slot, length, caption, order, counts, group, group_ngram)


class Join:
    """Pairs keys with the equal ones of a sorted array, as a database joins two tables."""

    def __init__(self, sorted_keys: np.ndarray, key_count: int) -> None:
        """Every key is below `key_count`."""
        self._sizes = np.bincount(sorted_keys, minlength=key_count)
        self._starts = run_starts(self._sizes)

    def pairs(self, keys: np.ndarray, at_once: int = 1 << 20) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """All (i, j) with keys[i] == sorted_keys[j], in order of i.

        They come in pieces of about `at_once`, because their number can grow with the square of the keys.
        """
        partners = self._sizes[keys]
        first_partner = self._starts[keys]
        piece = np.cumsum(partners) // at_once
        piece_starts = np.flatnonzero(_begins_run(piece))
        for start, stop in pairwise([*piece_starts, len(keys)]):
            i = np.repeat(np.arange(start, stop), partners[start:stop])
            yield i, first_partner[i] + _positions(partners[start:stop])


def run_starts(sizes: np.ndarray) -> np.ndarray:
    """Where each of consecutive runs with these sizes begins."""
    return np.cumsum(sizes) - sizes


def indices_by_value(values: np.ndarray) -> list[np.ndarray]:
    """The indices at which `values` is 0, those at which it is 1, and so on up to its largest."""
    ends = np.cumsum(np.bincount(values))
    return np.split(np.argsort(values, kind="stable"), ends[:-1])


def _number_ngrams(captions: list[Words], length: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The caption and the number of each n-gram, and where each order's numbers end."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    words = np.fromiter(map(numbers.__getitem__, chain.from_iterable(captions)), np.int64, int(length.sum()))
    # Each unknown word is a word of its own, so it matches nothing.
    unknown = np.flatnonzero(words == numbers[UNKNOWN_WORD])
    words[unknown] = len(numbers) + np.arange(len(unknown))
    vocabulary_size = len(numbers) + len(unknown)

    owner = np.repeat(np.arange(len(captions)), length)
    words_after = length[owner] - _positions(length) - 1
    owners = [owner]
    ngrams = [words]
    order_ends = [vocabulary_size]

    # Each order extends the n-grams of the order before it by one word.
    starts = np.arange(len(words))
    current = words
    for extra_words in range(1, ORDERS):
        fits = words_after[starts] >= extra_words
        starts = starts[fits]
        extended = current[fits] * vocabulary_size + words[starts + extra_words]
        # Renumbering each order keeps the keys within 64 bits for any vocabulary.
        distinct, current = np.unique(extended, return_inverse=True)
        owners.append(owner[starts])
        ngrams.append(current + order_ends[-1])
        order_ends.append(order_ends[-1] + len(distinct))
    return np.concatenate(owners), np.concatenate(ngrams), np.array(order_ends)


def _low_bits(values: np.ndarray, bits: int) -> np.ndarray:
    return values & ((1 << bits) - 1)


def _positions(sizes: np.ndarray) -> np.ndarray:
    """0, 1, … within each of consecutive runs."""
    return np.arange(sizes.sum()) - np.repeat(run_starts(sizes), sizes)


def _begins_run(values: np.ndarray) -> np.ndarray:
    begins = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    return begins
