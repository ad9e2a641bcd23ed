"""Predictions beside their references, with the per-clip work of each metric done once, on demand."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.bleu import bleu_statistics
from divcap.metrics.cider import Cider
from divcap.metrics.diversity import Slot, TrainingCaptions, compare_slots, distinct_shares, fill_blanks
from divcap.metrics.ngrams import NgramTable, Words, count_ngrams, run_starts
from divcap.metrics.retrieval import finds_own_clip
from divcap.metrics.rouge import rouge_l
from divcap.metrics.self_bleu import SelfBleuScores
from divcap.metrics.tokenizer import Tokenizer, tokenizer_for
from divcap.text.markers import without_markers
from divcap.text.words import UNKNOWN_WORD, is_broken, split_words

Captions = Sequence[Sequence[str]]
"""One inner sequence for each clip."""


def _check(clips: Captions, role: str) -> None:
    if len(clips) == 0:
        raise DivcapError(f"there are no {role} to score")
    for number, captions in enumerate(clips, 1):
        # A string would pass for a sequence of one-letter captions.
        if isinstance(captions, str) or len(captions) == 0:
            raise DivcapError(f"{role} of clip {number}: expected a list of captions, found {captions!r}")


def split_clips(clips: Captions, role: str) -> list[list[Words]]:
    """Whole words, for the metrics whose models read ordinary English."""
    _check(clips, role)
    return [[split_words(without_markers(caption)) for caption in captions] for captions in clips]


class Corpus:
    """Unless a member says otherwise, its arrays hold one value for each clip."""

    def __init__(
        self,
        predictions: Captions,
        references: Captions | None,
        tokenizer: Tokenizer | None = None,
        training_captions: Iterable[str] | None = None,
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
        if tokenizer is None:
            tokenizer = tokenizer_for(references, predictions)

        self._as_written = predictions
        self._training = None if training_captions is None else TrainingCaptions(training_captions)
        self.prediction_texts = [list(map(tokenizer, captions)) for captions in predictions]
        self.reference_texts = [list(map(tokenizer, captions)) for captions in references]
        self.predictions = [list(map(str.split, texts)) for texts in self.prediction_texts]
        self.references = [list(map(str.split, texts)) for texts in self.reference_texts]
        self.clips = len(predictions)
        self.sizes = np.array([len(captions) for captions in predictions])
        self.has_sets = bool(self.sizes.max() > 1)
        self.has_training_captions = training_captions is not None

    @cached_property
    def table(self) -> NgramTable:
        """The n-grams of each clip's predictions, and then of its references."""
        pairs = zip(self.predictions, self.references, strict=True)
        return count_ngrams([predictions + references for predictions, references in pairs])

    @cached_property
    def _is_prediction(self) -> np.ndarray:
        """A mask over the table's captions."""
        return self.table.slot < self.sizes[self.table.clip]

    @cached_property
    def firsts(self) -> np.ndarray:
        """Where each clip's captions begin, among all the predictions."""
        return run_starts(self.sizes)

    @cached_property
    def _all_predictions(self) -> list[Words]:
        return list(chain.from_iterable(self.predictions))

    def _sum_by_clip(self, of_each_prediction: np.ndarray) -> np.ndarray:
        return np.add.reduceat(of_each_prediction.astype(np.float64), self.firsts)

    # Accuracy

    @cached_property
    def bleu_statistics(self) -> np.ndarray:
        return bleu_statistics(self.table, self.table.slot == 0, ~self._is_prediction)

    @cached_property
    def rouge(self) -> np.ndarray:
        # Unlike its other metrics, pycocoevalcap's ROUGE-L does not split at the no-break space in "1 1/2".
        scores = []
        for predictions, references in zip(self.prediction_texts, self.reference_texts, strict=True):
            scores.append(rouge_l(predictions[0].split(" "), [text.split(" ") for text in references]))
        return np.array(scores)

    @cached_property
    def _cider(self) -> Cider:
        return Cider(self.table, ~self._is_prediction)

    @cached_property
    def caption_ciders(self) -> np.ndarray:
        """One value for each prediction."""
        return self._cider.of_candidates(self._is_prediction)

    def cider(self) -> dict[str, np.ndarray]:
        scores = self.caption_ciders
        if not self.has_sets:
            return {"cider_d": scores}
        return {
            "cider_d": scores[self.firsts],
            "cider_d_mean": self._sum_by_clip(scores) / self.sizes,
            "cider_d_best": np.maximum.reduceat(scores, self.firsts),
        }

    @cached_property
    def coverage(self) -> np.ndarray:
        return self._cider.coverage(self._is_prediction)

    @cached_property
    def retrieval(self) -> np.ndarray:
        """The share of a clip's captions that find it."""
        own_clip = np.repeat(np.arange(self.clips), self.sizes)
        is_found = finds_own_clip(self._all_predictions, own_clip, self.references)
        return self._sum_by_clip(is_found) / self.sizes

    # Diversity

    @cached_property
    def _filled_sets(self) -> list[list[Words]]:
        return [fill_blanks(captions) for captions in self.predictions]

    @cached_property
    def slots(self) -> list[Slot]:
        had_blanks = self._filled_sets != self.predictions
        table = count_ngrams(self._filled_sets) if had_blanks else self.table
        return compare_slots(self._filled_sets, table)

    def mutual_bleu(self, n: int) -> np.ndarray:
        """The mean over a clip's captions of sentence BLEU-n against the others. NaN for a single caption."""
        totals = np.zeros(self.clips)
        for slot in self.slots:
            totals[slot.clips] += slot.sentence_bleu(n)
        return np.where(self.sizes > 1, totals / self.sizes, np.nan)

    @cached_property
    def distinct_shares(self) -> dict[str, np.ndarray]:
        return distinct_shares(self._filled_sets)

    @cached_property
    def self_bleu(self) -> SelfBleuScores:
        """Of each clip's first caption, against every other clip's first."""
        return SelfBleuScores([captions[0] for captions in self.predictions])

    @cached_property
    def self_bleu_sums(self) -> np.ndarray:
        """The sum over a clip's captions, each against all other captions of all clips."""
        return self._sum_by_clip(SelfBleuScores(self._all_predictions).scores)

    @cached_property
    def novel_counts(self) -> np.ndarray:
        assert self._training is not None
        return np.array([sum(map(self._training.is_novel, captions)) for captions in self._as_written])

    def vocabulary_size(self) -> int:
        return len(set(chain.from_iterable(self._all_predictions)) - {UNKNOWN_WORD})

    def duplicates(self) -> np.ndarray:
        """1 where a clip's first caption is also another clip's first, and otherwise 0."""
        first_captions = [tuple(captions[0]) for captions in self.predictions]
        uses = Counter(first_captions)
        return np.array([uses[caption] > 1 for caption in first_captions], np.float64)

    # Form

    @cached_property
    def word_counts(self) -> np.ndarray:
        return np.array([sum(map(len, captions)) for captions in self.predictions])

    @cached_property
    def broken_counts(self) -> np.ndarray:
        return np.array([sum(map(is_broken, captions)) for captions in self.predictions])
