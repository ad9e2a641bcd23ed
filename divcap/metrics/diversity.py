"""How much captions repeat the others of their clip, and the captions of the training set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.bleu import LENGTH, bleu, mutual_statistics
from divcap.metrics.ngrams import NgramTable, Words, indices_by_value
from divcap.text.markers import without_markers
from divcap.text.words import UNKNOWN_WORD, split_words


def fill_blanks(captions: list[Words]) -> list[Words]:
    """One clip's captions, with each blank as a copy of the first that has words, so that it adds nothing."""
    first_with_words = next((words for words in captions if words), [])
    return [words if words else first_with_words for words in captions]


@dataclass(frozen=True)
class Slot:
    """The k-th captions of all clips that have several, each against its clip's other captions."""

    clips: np.ndarray
    statistics: np.ndarray
    is_copy: np.ndarray

    def plain_bleu(self, n: int, weights: np.ndarray) -> np.ndarray:
        """Corpus BLEU-n for each row of `weights`, which says how often each of the slot's clips counts."""
        return bleu(weights @ self.statistics)[:, n - 1]

    def mutual_bleu(self, n: int, weights: np.ndarray) -> np.ndarray:
        """The same, but for copies of fewer than n words. BLEU-n finds nothing in those, so they score 1."""
        is_short_copy = self._is_short_copy(n)
        if not is_short_copy.any():
            return self.plain_bleu(n, weights)
        share = weights[:, is_short_copy].sum(axis=1) / np.maximum(weights.sum(axis=1), 1)
        of_the_rest = self.plain_bleu(n, np.where(is_short_copy, 0, weights))
        return share + (1 - share) * of_the_rest

    def sentence_bleu(self, n: int) -> np.ndarray:
        """`mutual_bleu` of each caption alone."""
        return np.where(self._is_short_copy(n), 1, bleu(self.statistics)[:, n - 1])

    def _is_short_copy(self, n: int) -> np.ndarray:
        return self.is_copy & (self.statistics[:, LENGTH] < n)


def compare_slots(sets: Sequence[list[Words]], table: NgramTable) -> list[Slot]:
    """`table` holds the n-grams of `sets`, and may hold further captions after each clip's set."""
    set_size = np.array([len(captions) for captions in sets])[table.clip]
    members = (table.slot < set_size) & (set_size > 1)
    statistics = mutual_statistics(table, members)
    clip = table.clip[members]
    is_copy = np.concatenate([_copies(captions) for captions in sets if len(captions) > 1])
    rows_by_slot = indices_by_value(table.slot[members])
    return [Slot(clip[rows], statistics[rows], is_copy[rows]) for rows in rows_by_slot]


def _copies(captions: list[Words]) -> list[bool]:
    uses = Counter(map(tuple, captions))
    return [uses[tuple(words)] > 1 and UNKNOWN_WORD not in words for words in captions]


def distinct_shares(sets: Sequence[list[Words]]) -> dict[str, np.ndarray]:
    """Each clip's distinct words and bigrams, over the number of words in its captions."""
    unigrams = [len(set(chain.from_iterable(captions))) for captions in sets]
    bigrams = [len(set(chain.from_iterable(map(pairwise, captions)))) for captions in sets]
    words = np.maximum([sum(map(len, captions)) for captions in sets], 1)
    return {"div_1": np.array(unigrams) / words, "div_2": np.array(bigrams) / words}


class TrainingCaptions:
    """Tells whether a caption is, word for word, in a training set. Case and punctuation do not count."""

    def __init__(self, captions: Iterable[str]) -> None:
        self._texts = {" ".join(_words(caption)) for caption in caption_list(captions)}

    def has(self, caption: str) -> bool:
        words = _words(caption)
        return UNKNOWN_WORD not in words and " ".join(words) in self._texts

    def is_novel(self, caption: str) -> bool:
        """A blank is in no training set, and still is not novel."""
        return bool(_words(caption)) and not self.has(caption)


def caption_list(training_captions: Iterable[str]) -> list[str]:
    """Refuses the two likely slips: one string, and a list of captions for each clip."""
    captions = [] if isinstance(training_captions, str) else list(training_captions)
    if not captions or not all(isinstance(caption, str) for caption in captions):
        raise DivcapError("the training captions must be one list that holds every caption as a string")
    return captions


def _words(caption: str) -> Words:
    return split_words(without_markers(caption))
