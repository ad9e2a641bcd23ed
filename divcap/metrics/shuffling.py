"""Checks that a model uses its audio, by scoring its captions after each clip is given another clip's.

Captions earn some score just by sounding like captions. Only their gain over this comes from the audio.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.bootstrap import Difference, compare_means
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.tokenizer import Tokenizer, tokenizer_for

_ROUNDING = 1e-9


@dataclass(frozen=True)
class ShuffleControl:
    """Each dictionary's keys are `coverage`, `retrieval_at_10` and those that begin with `cider_d`."""

    scores: dict[str, float]
    """Of the shuffled captions."""
    clip_scores: dict[str, np.ndarray]
    """The same for each clip, in the order of the references."""
    gains: dict[str, Difference]
    """The real captions' score less the shuffled ones', with its paired 95% interval."""

    @property
    def deciding_key(self) -> str:
        return deciding_key(self.scores)

    @property
    def uses_audio(self) -> bool:
        """Whether the real captions beat the shuffled ones by more than the choice of clips explains."""
        return is_gain(self.gains[self.deciding_key])


def deciding_key(keys: Collection[str]) -> str:
    """What tells real captions from shuffled ones: the CIDEr-D of all of a clip's captions."""
    return "cider_d_mean" if "cider_d_mean" in keys else "cider_d"


def is_gain(difference: Difference) -> bool:
    return difference.low > _ROUNDING


def shuffle_among_clips(predictions: Captions, *, seed: int = 0) -> Captions:
    """Each clip gets the whole set of another clip, and none keeps its own."""
    clips = len(predictions)
    if clips < 2:
        raise DivcapError("shuffling captions among the clips needs at least two clips")
    # The clips stand in a ring in random order, and each takes from its neighbour.
    ring = np.random.default_rng(seed).permutation(clips)
    donors = np.empty(clips, np.int64)
    donors[ring] = np.roll(ring, 1)
    return [predictions[donor] for donor in donors.tolist()]


def score_shuffled(
    predictions: Captions, references: Captions, *, seed: int = 0, tokenizer: Tokenizer | None = None
) -> ShuffleControl:
    """The accuracy of `predictions` shuffled among the clips, and how far the real ones lie above it."""
    if tokenizer is None:
        tokenizer = tokenizer_for(references, predictions)
    real = _accuracy(Corpus(predictions, references, tokenizer))
    shuffled = _accuracy(Corpus(shuffle_among_clips(predictions, seed=seed), references, tokenizer))
    means = {key: float(scores.mean()) for key, scores in shuffled.items()}
    return ShuffleControl(means, shuffled, compare_means(real, shuffled, seed=seed))


def _accuracy(corpus: Corpus) -> dict[str, np.ndarray]:
    return corpus.cider() | {"coverage": corpus.coverage, "retrieval_at_10": corpus.retrieval}
