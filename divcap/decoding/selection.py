"""Choosing a set of captions that agree with the other candidates and differ from each other."""

import numpy as np

from divcap.text.cider import CiderReferences, DocumentFrequencies
from divcap.text.ngrams import pack_ngrams

FULL_PENALTY = 0.6
"""At diversity 1, what a caption pays for repeating a chosen one, as a share of the best consensus."""


def consensus(candidates: np.ndarray, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each candidate's mean CIDEr-D against the others, which stand in for references."""
    one_clip = np.zeros(len(candidates), dtype=np.int64)
    pairs = CiderReferences(candidates, one_clip, frequencies).score_pairs(candidates, one_clip)
    return (pairs.sum(axis=1) - pairs.diagonal()) / (len(candidates) - 1)


def select_set(
    candidates: np.ndarray, quality: np.ndarray, sound: np.ndarray, count: int, diversity: float
) -> list[int]:
    """Pick one at a time: the best quality, less a penalty for the share of its 2-, 3- and 4-grams that
    the picked ones have. Copies of a picked caption, and captions that are not `sound`, come last."""
    ngrams = pack_ngrams(candidates)[:, 1:]
    real = ngrams != 0
    sizes = np.maximum(real.sum(axis=-1), 1)
    repeated = np.zeros_like(real)
    merit = quality - 1e3 * ~sound
    penalty = FULL_PENALTY * diversity * np.abs(quality).max()
    picked: list[int] = []
    for _ in range(count):
        best = int(np.argmax(merit - penalty * (repeated.sum(axis=-1) / sizes).mean(axis=-1)))
        picked.append(best)
        merit = merit - 1e4 * (candidates == candidates[best]).all(axis=1)
        repeated |= (ngrams[..., None] == ngrams[best][None, :, None, :]).any(axis=-1) & real
    return picked
