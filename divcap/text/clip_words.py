"""The words that set each clip's captions apart."""

import numpy as np

from divcap.text.vocabulary import EOS

_MOST_WORDS, _MOST_COUNTED = 40, 3


def telling_words(tokens: np.ndarray, clips: np.ndarray, unknown: int) -> tuple[np.ndarray, np.ndarray]:
    """Each clip's words by tf-idf, and their shares: (clips, 40) each. `clips` gives each caption's clip.
    A clip's shares add up to 1, or to 0 if every clip has all of its words."""
    count = int(clips.max()) + 1
    keys = (clips[:, None] * unknown + tokens)[(tokens != EOS) & (tokens != unknown)]
    pairs, counts = np.unique(keys, return_counts=True)
    owners, words = np.divmod(pairs, unknown)
    weights = np.minimum(counts, _MOST_COUNTED) * np.log(count / np.bincount(words)[words])
    order = np.lexsort((-weights, owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners, owners)
    kept = ranks < _MOST_WORDS
    places, chosen = (owners[kept], ranks[kept]), order[kept]
    table, shares = np.zeros((count, _MOST_WORDS), np.int64), np.zeros((count, _MOST_WORDS), np.float32)
    table[places], shares[places] = words[chosen], weights[chosen]
    return table, shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
