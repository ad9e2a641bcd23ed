"""CIDEr-D on token ids, against references that are prepared once. `metrics.cider` counts a whole corpus
for each call, as pycocoevalcap does, which takes 600 ms where a batch's reward takes 2 ms here."""

from dataclasses import dataclass

import numpy as np

from divcap.text.ngrams import ORDERS, NgramCounts, pack_ngrams
from divcap.text.vocabulary import EOS

_LENGTH_SIGMA = 6.0


def _join_keys(ngrams: np.ndarray, clips: np.ndarray, clip_count: int) -> np.ndarray:
    """One sortable integer for (clip, n-gram): the clip in the high bits, so that its entries lie together
    in memory, and a hash of the n-gram in the rest (44 bits for a million clips)."""
    scrambled = ngrams * np.uint64(0x9E3779B97F4A7C15)
    scrambled = (scrambled ^ (scrambled >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = clip_count.bit_length()
    return clips.astype(np.uint64) << np.uint64(64 - bits) | scrambled >> np.uint64(bits)


def _look_up(sorted_keys: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each key is, and whether it is there. Searching for them in order is kinder to the cache."""
    order = keys.argsort()
    places = np.empty_like(order)
    places[order] = np.minimum(np.searchsorted(sorted_keys, keys[order]), len(sorted_keys) - 1)
    return places, sorted_keys[places] == keys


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
        kept[0] = True
        return DocumentFrequencies(self.ngrams[kept], self.counts[kept], self.clips)

    def inverse(self, ngrams: np.ndarray) -> np.ndarray:
        places, found = _look_up(self.ngrams, ngrams)
        return np.log(self.clips) - np.log(np.where(found, self.counts[places], 1))

    def rarity(self, tokens: np.ndarray) -> np.ndarray:
        """Each word's inverse document frequency, in the shape of `tokens`. It is 0 for <eos>."""
        words = pack_ngrams(tokens.reshape(-1, 1))[:, 0, 0]
        return self.inverse(words).reshape(tokens.shape) * (tokens != EOS)


class _Vectors:
    """The tf-idf vectors of captions, with their norms and lengths."""

    def __init__(self, tokens: np.ndarray, frequencies: DocumentFrequencies) -> None:
        self.entries = entries = NgramCounts.of(tokens)
        self.weights = entries.count * frequencies.inverse(entries.ngram)
        vector = entries.caption * ORDERS + entries.order
        norms = np.sqrt(np.bincount(vector, self.weights**2, minlength=len(tokens) * ORDERS))
        self.inverse_norms = 1 / np.where(norms > 0, norms, 1)[vector]
        self.bigrams = np.bincount(entries.caption, entries.count * (entries.order == 1), len(tokens))


class CiderReferences:
    def __init__(self, tokens: np.ndarray, clips: np.ndarray, frequencies: DocumentFrequencies) -> None:
        """`tokens` is (references, tokens), and `clips` gives each one's clip, in rising order."""
        self._frequencies = frequencies
        vectors = _Vectors(tokens, frequencies)
        self._counts = np.bincount(clips)
        self._firsts = np.cumsum(self._counts) - self._counts
        self._bigrams = vectors.bigrams
        owners = clips[vectors.entries.caption]
        keys = _join_keys(vectors.entries.ngram, owners, len(self._counts))
        by_key = np.argsort(keys, kind="stable")
        self._keys, self._starts, self._sizes = np.unique(keys[by_key], return_index=True, return_counts=True)
        self._slots = (vectors.entries.caption - self._firsts[owners])[by_key]
        self._weights = vectors.weights[by_key]
        self._unit_weights = (vectors.weights * vectors.inverse_norms)[by_key]

    def score_pairs(self, tokens: np.ndarray, clips: np.ndarray) -> np.ndarray:
        """(captions, references): each caption against each reference of its clip; 0 past a clip's last."""
        vectors = _Vectors(tokens, self._frequencies)
        captions = vectors.entries.caption
        keys = _join_keys(vectors.entries.ngram, clips[captions], len(self._counts))
        places, found = _look_up(self._keys, keys)
        # Pair each n-gram of a caption with every reference of its clip that has it.
        sizes = self._sizes[places] * found
        ours = np.repeat(np.arange(len(sizes)), sizes)
        theirs = np.arange(len(ours)) + (self._starts[places] - np.cumsum(sizes) + sizes)[ours]
        products = np.minimum(vectors.weights[ours], self._weights[theirs]) * self._unit_weights[theirs]
        width = self._counts[clips].max()
        cells = captions[ours] * width + self._slots[theirs]
        cosines = np.bincount(cells, products * vectors.inverse_norms[ours], len(tokens) * width)
        references = np.minimum(self._firsts[clips, None] + np.arange(width), len(self._bigrams) - 1)
        gaps = vectors.bigrams[:, None] - self._bigrams[references]
        return cosines.reshape(-1, width) * np.exp(-(gaps**2) / (2 * _LENGTH_SIGMA**2)) * (10 / ORDERS)

    def score(self, tokens: np.ndarray, clips: np.ndarray) -> np.ndarray:
        """CIDEr-D of each caption against all references of its clip."""
        return self.score_pairs(tokens, clips).sum(axis=1) / self._counts[clips]


def totals_against_others(tokens: np.ndarray, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each caption's CIDEr-D against each of the others, summed, in time that grows only with their number.

    Captions of one length that have an n-gram equally often score alike for it, so they form one group.
    """
    vectors = _Vectors(tokens, frequencies)
    entries, unit_weights = vectors.entries, vectors.weights * vectors.inverse_norms
    lengths, base = vectors.bigrams[entries.caption].astype(np.int64), tokens.shape[1] + 1
    ngrams = np.unique(entries.ngram, return_inverse=True)[1]
    keys = (ngrams * base + entries.count) * base + lengths
    _, members, groups = np.unique(keys, return_index=True, return_inverse=True)
    ngrams, weights, lengths = ngrams[members], vectors.weights[members], lengths[members]
    # Pair each group with every group of its n-gram. They lie side by side.
    starts, sizes = np.searchsorted(ngrams, ngrams), np.bincount(ngrams)[ngrams]
    ours = np.repeat(np.arange(len(members)), sizes)
    theirs = np.arange(len(ours)) + (starts - np.cumsum(sizes) + sizes)[ours]
    products = np.minimum(weights[ours], weights[theirs]) * np.bincount(groups, unit_weights)[theirs]
    products *= np.exp(-((lengths[ours] - lengths[theirs]) ** 2) / (2 * _LENGTH_SIGMA**2))
    shared = np.bincount(ours, products)[groups] - vectors.weights * unit_weights
    return np.bincount(entries.caption, shared * vectors.inverse_norms, len(tokens)) * (10 / ORDERS)
