"""CIDEr-D on token ids, for training and decoding.

The references and the n-gram weights are prepared once, so that a batch costs only its own captions.
`divcap.metrics.cider` counts a whole corpus for each call, as pycocoevalcap does.
"""

from dataclasses import dataclass

import numpy as np

from divcap.text.ngrams import ORDERS, NgramCounts, pack_ngrams
from divcap.text.vocabulary import EOS

_LENGTH_SIGMA = 6.0
_SCALE = 10 / ORDERS
"""CIDEr is ten times the mean over the orders."""


def _join_keys(ngrams: np.ndarray, clips: np.ndarray, clip_count: int) -> np.ndarray:
    """One sortable integer for each pair of a clip and an n-gram.

    The clip is in the high bits, so that its entries lie together in memory. A hash of the n-gram fills the
    rest, which is 44 bits for a million clips.
    """
    scrambled = ngrams * np.uint64(0x9E3779B97F4A7C15)
    scrambled = (scrambled ^ (scrambled >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    clip_bits = clip_count.bit_length()
    high = clips.astype(np.uint64) << np.uint64(64 - clip_bits)
    low = scrambled >> np.uint64(clip_bits)
    return high | low


def _look_up(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key is, and whether it is there. Searching for them in order is kinder to the cache."""
    order = keys.argsort()
    places = np.empty_like(order)
    places[order] = np.minimum(np.searchsorted(sorted_keys, keys[order]), len(sorted_keys) - 1)
    return places, sorted_keys[places] == keys


def _pairs(starts: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every (i, j) for which j is one of the `sizes[i]` numbers from `starts[i]` on."""
    i = np.repeat(np.arange(len(sizes)), sizes)
    first_pair = np.cumsum(sizes) - sizes
    return i, starts[i] + np.arange(len(i)) - first_pair[i]


def _length_penalty(gaps: np.ndarray) -> np.ndarray:
    return np.exp(-(gaps**2) / (2 * _LENGTH_SIGMA**2))


@dataclass(frozen=True)
class DocumentFrequencies:
    """In how many training clips' captions each n-gram occurs."""

    ngrams: np.ndarray
    counts: np.ndarray
    clips: int

    @classmethod
    def of(cls, tokens: np.ndarray, clips: np.ndarray) -> "DocumentFrequencies":
        """`tokens` is (captions, tokens), and `clips` gives each caption's clip."""
        entries = NgramCounts.of(tokens)
        keys = _join_keys(entries.ngram, clips[entries.caption], int(clips.max()) + 1)
        _, once_per_clip = np.unique(keys, return_index=True)
        ngrams, counts = np.unique(entries.ngram[once_per_clip], return_counts=True)
        return cls(ngrams, counts.astype(np.int32), len(np.unique(clips)))

    def joined(self, other: "DocumentFrequencies") -> "DocumentFrequencies":
        """The frequencies over the clips of both. A word must have the same id in each."""
        ngrams, places = np.unique(np.concatenate([self.ngrams, other.ngrams]), return_inverse=True)
        counts = np.bincount(places, weights=np.concatenate([self.counts, other.counts]))
        return DocumentFrequencies(ngrams, counts.astype(np.int32), self.clips + other.clips)

    def pruned(self) -> "DocumentFrequencies":
        """The same weights in a third of the room: an n-gram of one clip counts as an absent one does."""
        kept = self.counts > 1
        kept[0] = True  # A look-up needs a table that is not empty.
        return DocumentFrequencies(self.ngrams[kept], self.counts[kept], self.clips)

    def inverse(self, ngrams: np.ndarray) -> np.ndarray:
        """Each n-gram's inverse document frequency."""
        places, found = _look_up(self.ngrams, ngrams)
        return np.log(self.clips) - np.log(np.where(found, self.counts[places], 1))

    def rarity(self, tokens: np.ndarray) -> np.ndarray:
        """Each word's inverse document frequency, in the shape of `tokens`. It is 0 for <eos>."""
        words = pack_ngrams(tokens.reshape(-1, 1))[:, 0, 0]
        return np.where(tokens == EOS, 0.0, self.inverse(words).reshape(tokens.shape))


class _TfIdfVectors:
    """Captions as sparse vectors, one for each order. The arrays follow `entries`, but for `lengths`."""

    def __init__(self, tokens: np.ndarray, frequencies: DocumentFrequencies) -> None:
        entries = NgramCounts.of(tokens)
        self.entries = entries
        self.weights = entries.count * frequencies.inverse(entries.ngram)
        vector = entries.caption * ORDERS + entries.order
        norms = np.sqrt(np.bincount(vector, self.weights**2, minlength=len(tokens) * ORDERS))
        self.inverse_norms = 1 / np.where(norms > 0, norms, 1)[vector]
        # CIDEr-D measures a caption's length in bigrams.
        bigram_counts = np.where(entries.order == 1, entries.count, 0)
        self.lengths = np.bincount(entries.caption, bigram_counts, len(tokens))


class CiderReferences:
    def __init__(self, tokens: np.ndarray, clips: np.ndarray, frequencies: DocumentFrequencies) -> None:
        """`tokens` is (references, tokens), and `clips` gives each one's clip, in rising order."""
        self._frequencies = frequencies
        vectors = _TfIdfVectors(tokens, frequencies)
        self._lengths = vectors.lengths
        self._reference_counts = np.bincount(clips)
        self._first_references = np.cumsum(self._reference_counts) - self._reference_counts

        # An index from each clip's n-grams to the entries of the references that have them.
        reference = vectors.entries.caption
        clip = clips[reference]
        keys = _join_keys(vectors.entries.ngram, clip, len(self._reference_counts))
        by_key = np.argsort(keys, kind="stable")
        self._keys, self._starts, self._sizes = np.unique(keys[by_key], return_index=True, return_counts=True)
        self._slots = (reference - self._first_references[clip])[by_key]
        self._weights = vectors.weights[by_key]
        self._unit_weights = (vectors.weights * vectors.inverse_norms)[by_key]

    def score_pairs(self, tokens: np.ndarray, clips: np.ndarray) -> np.ndarray:
        """(captions, references): each caption against each reference of its clip; 0 past a clip's last."""
        vectors = _TfIdfVectors(tokens, self._frequencies)
        captions = vectors.entries.caption

        # Pair each n-gram of a caption with every reference of its clip that has it.
        keys = _join_keys(vectors.entries.ngram, clips[captions], len(self._reference_counts))
        places, found = _look_up(self._keys, keys)
        ours, theirs = _pairs(self._starts[places], np.where(found, self._sizes[places], 0))

        products = np.minimum(vectors.weights[ours], self._weights[theirs]) * self._unit_weights[theirs]
        width = self._reference_counts[clips].max()
        cells = captions[ours] * width + self._slots[theirs]
        cosines = np.bincount(cells, products * vectors.inverse_norms[ours], len(tokens) * width)

        references = self._first_references[clips, None] + np.arange(width)
        references = np.minimum(references, len(self._lengths) - 1)
        gaps = vectors.lengths[:, None] - self._lengths[references]
        return cosines.reshape(-1, width) * _length_penalty(gaps) * _SCALE

    def score(self, tokens: np.ndarray, clips: np.ndarray) -> np.ndarray:
        """CIDEr-D of each caption against all references of its clip."""
        return self.score_pairs(tokens, clips).sum(axis=1) / self._reference_counts[clips]


def totals_against_others(tokens: np.ndarray, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each caption's CIDEr-D against each of the others, summed, in time that grows only with their number.

    Captions of one length that have an n-gram equally often score alike for it, so they form one group.
    """
    vectors = _TfIdfVectors(tokens, frequencies)
    entries = vectors.entries
    unit_weights = vectors.weights * vectors.inverse_norms

    # Group the entries by n-gram, count and length.
    lengths = vectors.lengths[entries.caption].astype(np.int64)
    _, ngrams = np.unique(entries.ngram, return_inverse=True)
    base = tokens.shape[1] + 1
    keys = (ngrams * base + entries.count) * base + lengths
    _, first_entries, group_of_entry = np.unique(keys, return_index=True, return_inverse=True)
    group_ngrams = ngrams[first_entries]
    group_weights = vectors.weights[first_entries]
    group_lengths = lengths[first_entries]
    summed_unit_weights = np.bincount(group_of_entry, unit_weights)

    # Pair each group with every group of its n-gram. Those lie side by side.
    ours, theirs = _pairs(
        np.searchsorted(group_ngrams, group_ngrams), np.bincount(group_ngrams)[group_ngrams]
    )
    products = np.minimum(group_weights[ours], group_weights[theirs]) * summed_unit_weights[theirs]
    products *= _length_penalty(group_lengths[ours] - group_lengths[theirs])

    with_all = np.bincount(ours, products)[group_of_entry]
    with_others = with_all - vectors.weights * unit_weights
    return np.bincount(entries.caption, with_others * vectors.inverse_norms, len(tokens)) * _SCALE
