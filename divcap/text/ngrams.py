"""N-grams of token ids, packed into integers. <eos> counts as a word, so a bad ending costs."""

from dataclasses import dataclass

import numpy as np

from divcap.text.vocabulary import EOS

ORDERS = 4
_BITS_PER_TOKEN = np.uint64(16)


def pack_ngrams(tokens: np.ndarray) -> np.ndarray:
    """(..., tokens) -> (..., 4, tokens): the n-gram that starts at each place, or 0 where none does."""
    is_end = tokens == EOS
    is_padding = np.cumsum(is_end, axis=-1) > is_end  # An earlier token has ended the caption.
    codes = np.where(is_padding, 0, tokens + 1).astype(np.uint64)

    packed = np.zeros((*tokens.shape[:-1], ORDERS, tokens.shape[-1]), dtype=np.uint64)
    packed[..., 0, :] = codes
    for order in range(1, ORDERS):
        last_code = codes[..., order:]
        extended = (packed[..., order - 1, :-order] << _BITS_PER_TOKEN) | last_code
        packed[..., order, :-order] = np.where(last_code == 0, 0, extended)
    return packed


@dataclass(frozen=True)
class NgramCounts:
    """One entry for each distinct n-gram of each caption."""

    caption: np.ndarray
    order: np.ndarray  # n - 1
    ngram: np.ndarray
    count: np.ndarray

    @classmethod
    def of(cls, tokens: np.ndarray) -> "NgramCounts":
        """`tokens` is (captions, tokens)."""
        width = tokens.shape[-1]
        packed = np.sort(pack_ngrams(tokens), axis=-1).ravel()

        # Each row of `width` holds one order of one caption. A run of equal values in it is one n-gram.
        begins_run = np.ones(len(packed), dtype=bool)
        begins_run[1:] = packed[1:] != packed[:-1]
        begins_run[::width] = True
        starts = np.flatnonzero(begins_run)
        counts = np.diff(starts, append=len(packed))

        is_ngram = packed[starts] != 0
        starts = starts[is_ngram]
        caption, order = np.divmod(starts // width, ORDERS)
        return cls(caption, order, packed[starts], counts[is_ngram])


def shared_ngrams(tokens: np.ndarray, rivals: np.ndarray | None = None) -> np.ndarray:
    """(clips, captions, tokens) -> (clips, captions, 4): the share of each caption's n-grams that
    another caption of its clip has too. These are the precisions that mBLEU multiplies.

    With `rivals`, of the same clips and slots, a caption is compared with those of the other slots.
    """
    packed = pack_ngrams(tokens)
    others = packed if rivals is None else pack_ngrams(rivals)
    shared = np.zeros(packed.shape, dtype=bool)
    for shift in range(1, tokens.shape[1]):
        of_another_slot = np.roll(others, shift, axis=1)
        shared |= (packed[..., None] == of_another_slot[..., None, :]).any(axis=-1)
    is_ngram = packed != 0
    return (shared & is_ngram).sum(axis=-1) / np.maximum(is_ngram.sum(axis=-1), 1)
