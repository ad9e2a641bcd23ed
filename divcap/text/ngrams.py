"""N-grams of token ids, packed into integers. <eos> counts as a word, so a bad ending costs."""

from dataclasses import dataclass

import numpy as np

from divcap.text.vocabulary import EOS

ORDERS = 4


def pack_ngrams(tokens: np.ndarray) -> np.ndarray:
    """(..., tokens) -> (..., 4, tokens): the n-gram that starts at each place, or 0 where none does."""
    ended = tokens == EOS
    codes = np.where(np.cumsum(ended, axis=-1) - ended == 0, tokens + 1, 0).astype(np.uint64)
    packed = np.zeros((*tokens.shape[:-1], ORDERS, tokens.shape[-1]), dtype=np.uint64)
    packed[..., 0, :] = codes
    for order in range(1, ORDERS):
        last = codes[..., order:]
        packed[..., order, :-order] = (packed[..., order - 1, :-order] << np.uint64(16) | last) * (last != 0)
    return packed


@dataclass(frozen=True)
class NgramCounts:
    """One entry for each distinct n-gram of each caption."""

    caption: np.ndarray
    order: np.ndarray
    ngram: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, tokens: np.ndarray) -> "NgramCounts":
        """`tokens` is (captions, tokens)."""
        width = tokens.shape[-1]
        packed = np.sort(pack_ngrams(tokens), axis=-1).ravel()
        first = np.ones(len(packed), dtype=bool)
        first[1:] = packed[1:] != packed[:-1]
        first[::width] = True
        starts = np.flatnonzero(first)
        counts = np.diff(starts, append=len(packed))
        real = packed[starts] != 0
        starts = starts[real]
        caption, order = np.divmod(starts // width, ORDERS)
        return cls(caption, order, packed[starts], counts[real])


def shared_ngrams(tokens: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
    """(clips, captions, tokens) -> (clips, captions, 4): the share of each caption's n-grams that
    another caption of its clip has too. These are the precisions that mBLEU multiplies.

    With `rivals`, of the same clips and slots, a caption is compared with those of the other slots.
    """
    packed = pack_ngrams(tokens)
    others = packed if rivals is None else pack_ngrams(rivals)
    shared = np.zeros(packed.shape, dtype=bool)
    for shift in range(1, tokens.shape[1]):
        shared |= (packed[..., None] == np.roll(others, shift, axis=1)[..., None, :]).any(axis=-1)
    real = packed != 0
    return (shared & real).sum(axis=-1) / np.maximum(real.sum(axis=-1), 1)
