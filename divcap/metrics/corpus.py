"""Predictions beside their references, with the per-clip work of each metric done once, on demand."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.bleu import bleu, bleu_statistics, mutual_statistics
from divcap.metrics.cider import cider_d
from divcap.metrics.ngrams import NgramTable, Words, count_ngrams
from divcap.metrics.rouge import rouge_l
from divcap.metrics.tokenizer import Tokenizer, tokenizer_for
from divcap.text.markers import without_markers
from divcap.text.words import UNKNOWN_WORD, is_broken, split_words

Captions = Sequence[Sequence[str]]
"""One inner sequence for each clip."""


def _check(clips: Captions, role: str) -> None:
    if not len(clips):
        raise DivcapError(f"there are no {role} to score")
    for number, captions in enumerate(clips, 1):
        # A string would pass for a sequence of one-letter captions.
        if isinstance(captions, str) or not len(captions):
            raise DivcapError(f"{role} of clip {number}: expected a list of captions, found {captions!r}")


def split_clips(clips: Captions, role: str) -> list[list[Words]]:
    """Whole words, for the metrics whose models read ordinary English."""
    _check(clips, role)
    return [[split_words(without_markers(caption)) for caption in captions] for captions in clips]


class Corpus:
    def __init__(
        self, predictions: Captions, references: Captions | None, tokenizer: Tokenizer | None = None
    ) -> None:
        """Without references, only the metrics of the predictions themselves can be asked for."""
        if references is not None and len(predictions) != len(references):
            raise DivcapError(
                f"{len(predictions):,} clips have predictions, but {len(references):,} have references"
            )
        _check(predictions, "predictions")
        if references is None:
            references = [[] for _ in predictions]
        else:
            _check(references, "references")
        tokenizer = tokenizer or tokenizer_for(references, predictions)
        self.prediction_texts = [list(map(tokenizer, captions)) for captions in predictions]
        self.reference_texts = [list(map(tokenizer, captions)) for captions in references]
        self.predictions = [list(map(str.split, texts)) for texts in self.prediction_texts]
        self.references = [list(map(str.split, texts)) for texts in self.reference_texts]
        self.sizes = np.array([len(captions) for captions in self.predictions])
        self.has_sets = bool(self.sizes.max() > 1)

    @cached_property
    def table(self) -> NgramTable:
        return count_ngrams(
            [own + other for own, other in zip(self.predictions, self.references, strict=True)]
        )

    @cached_property
    def _predicted(self) -> np.ndarray:
        return self.table.slot < self.sizes[self.table.clip]

    @cached_property
    def _in_sets(self) -> np.ndarray:
        return self._predicted & (self.sizes[self.table.clip] > 1)

    @cached_property
    def bleu_statistics(self) -> np.ndarray:
        return bleu_statistics(self.table, self.table.slot == 0, ~self._predicted)

    @cached_property
    def slot_statistics(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each caption slot: the clips that have it and another, and their mutual BLEU statistics."""
        statistics = mutual_statistics(self.table, self._in_sets)
        clip, slot = self.table.clip[self._in_sets], self.table.slot[self._in_sets]
        rows = np.split(np.argsort(slot, kind="stable"), np.cumsum(np.bincount(slot))[:-1])
        return [(clip[chosen], statistics[chosen]) for chosen in rows]

    def mutual_bleu(self) -> np.ndarray:
        """(clips, 4): the mean over a clip's captions of sentence BLEU; NaN for a single caption."""
        totals = np.zeros((len(self.sizes), 4))
        for clips, statistics in self.slot_statistics:
            totals[clips] += bleu(statistics)
        return np.where(self.sizes[:, None] > 1, totals / self.sizes[:, None], np.nan)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each clip's captions begin, among all the predictions."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def caption_ciders(self) -> np.ndarray:
        return cider_d(self.table, self._predicted, ~self._predicted)

    def cider(self) -> dict[str, np.ndarray]:
        scores, firsts = self.caption_ciders, self.firsts
        if not self.has_sets:
            return {"cider_d": scores}
        return {
            "cider_d": scores[firsts],
            "cider_d_mean": np.add.reduceat(scores, firsts) / self.sizes,
            "cider_d_best": np.maximum.reduceat(scores, firsts),
        }

    def rouge(self) -> np.ndarray:
        # Unlike its other metrics, pycocoevalcap's ROUGE-L does not split at the no-break space in "1 1/2".
        pairs = zip(self.prediction_texts, self.reference_texts, strict=True)
        return np.array(
            [rouge_l(own[0].split(" "), [each.split(" ") for each in other]) for own, other in pairs]
        )

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.array([sum(map(len, captions)) for captions in self.predictions])

    def distinct(self) -> dict[str, np.ndarray]:
        unigrams = [len(set(chain.from_iterable(captions))) for captions in self.predictions]
        bigrams = [len(set(chain.from_iterable(map(pairwise, captions)))) for captions in self.predictions]
        words = np.maximum(self.word_counts, 1)
        return {"div_1": np.array(unigrams) / words, "div_2": np.array(bigrams) / words}

    def vocabulary_size(self) -> int:
        return len(set(chain.from_iterable(chain.from_iterable(self.predictions))) - {UNKNOWN_WORD})

    def duplicates(self) -> np.ndarray:
        firsts = [tuple(captions[0]) for captions in self.predictions]
        uses = Counter(firsts)
        return np.array([uses[first] > 1 for first in firsts], np.float64)

    def broken_counts(self) -> np.ndarray:
        return np.array([sum(map(is_broken, captions)) for captions in self.predictions])
