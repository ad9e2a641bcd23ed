"""Whether two systems differ by more than the choice of test clips explains."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.diversity import caption_list
from divcap.metrics.scores import METRICS, Estimator, estimators, mean_estimator, of_all_clips
from divcap.metrics.tokenizer import Tokenizer, tokenizer_for

_PERCENTILES = (2.5, 97.5)
_WEIGHTS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Difference:
    """The first system's score less the second's, and its 95% percentile interval."""

    difference: float
    low: float
    high: float


def compare(
    first: Captions,
    second: Captions,
    references: Captions,
    *,
    resamples: int = 1000,
    seed: int = 0,
    tokenizer: Tokenizer | None = None,
    training_captions: Iterable[str] | None = None,
) -> dict[str, Difference]:
    """A paired bootstrap over clips, for each key that both systems have.

    `vocab_size`, `duplicate_share` and `self_bleu_all` are left out: a resample repeats some clips and drops
    a third, which by itself moves them. CIDEr-D, coverage and retrieval keep the whole corpus's n-gram
    weights and clips to search.
    """
    if tokenizer is None:
        tokenizer = tokenizer_for(references, first, second)
    if training_captions is not None:
        training_captions = caption_list(training_captions)  # An iterator could be read only once.
    return compare_corpora(
        Corpus(first, references, tokenizer, training_captions),
        Corpus(second, references, tokenizer, training_captions),
        resamples=resamples,
        seed=seed,
    )


def compare_corpora(
    first: Corpus, second: Corpus, *, resamples: int = 1000, seed: int = 0
) -> dict[str, Difference]:
    """The same, for captions that are already counted."""
    return _resample(_all_estimators(first), _all_estimators(second), first.clips, resamples, seed)


def compare_means(
    first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray], *, resamples: int = 1000, seed: int = 0
) -> dict[str, Difference]:
    """The same, on the same resamples, for metrics that are the mean of the given per-clip scores."""
    clip_counts = {len(scores) for scores in [*first.values(), *second.values()]}
    if not clip_counts:
        return {}
    if len(clip_counts) > 1:
        raise DivcapError("the two systems must be scored on the same clips")
    first_means = {key: mean_estimator(scores) for key, scores in first.items()}
    second_means = {key: mean_estimator(scores) for key, scores in second.items()}
    return _resample(first_means, second_means, clip_counts.pop(), resamples, seed)


def _all_estimators(corpus: Corpus) -> dict[str, Estimator]:
    found: dict[str, Estimator] = {}
    for metric in METRICS:
        found |= estimators(corpus, metric)
    return found


def _resample(
    first: dict[str, Estimator], second: dict[str, Estimator], clips: int, resamples: int, seed: int
) -> dict[str, Difference]:
    if clips < 2:
        raise DivcapError("comparing two systems needs at least two clips")
    if resamples < 1 or seed < 0:
        raise DivcapError(f"resamples must be positive and seed not negative, but are {resamples} and {seed}")

    random = np.random.default_rng(seed)
    resampled: dict[str, list[np.ndarray]] = {key: [] for key in first if key in second}
    at_once = max(1, _WEIGHTS_AT_ONCE // clips)
    for done in range(0, resamples, at_once):
        weights = _draw_weights(random, min(at_once, resamples - done), clips)
        for key, pieces in resampled.items():
            pieces.append(first[key](weights) - second[key](weights))

    differences = {}
    for key, pieces in resampled.items():
        # With unequal counts, a resample may hold no clip that has an mBLEU.
        low, high = np.nanpercentile(np.concatenate(pieces), _PERCENTILES)
        difference = of_all_clips(first[key], clips) - of_all_clips(second[key], clips)
        differences[key] = Difference(difference, float(low), float(high))
    return differences


def _draw_weights(random: np.random.Generator, resamples: int, clips: int) -> np.ndarray:
    """(resamples, clips): how often each resample drew each clip."""
    weights = np.empty((resamples, clips))
    for row in weights:
        row[:] = np.bincount(random.integers(clips, size=clips), minlength=clips)
    return weights
