"""Whether two systems differ by more than the choice of test clips explains."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.scores import METRICS, Estimator, estimators, mean_estimator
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
) -> dict[str, Difference]:
    """A paired bootstrap over clips, for each key that both systems have.

    `vocab_size` and `duplicate_share` are left out: a resample repeats some clips and drops a third,
    which by itself shrinks the one and inflates the other. CIDEr-D keeps the whole corpus's idf.
    """
    tokenizer = tokenizer or tokenizer_for(references, first, second)
    ours, theirs = (_all_estimators(Corpus(system, references, tokenizer)) for system in (first, second))
    return _resample(ours, theirs, len(references), resamples, seed)


def compare_means(
    first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray], *, resamples: int = 1000, seed: int = 0
) -> dict[str, Difference]:
    """The same, on the same resamples, for metrics that are the mean of the given per-clip scores."""
    sizes = {len(scores) for system in (first, second) for scores in system.values()}
    if len(sizes) > 1:
        raise DivcapError("the two systems must be scored on the same clips")
    ours, theirs = ({key: mean_estimator(scores) for key, scores in each.items()} for each in (first, second))
    return _resample(ours, theirs, sizes.pop(), resamples, seed) if sizes else {}


def _all_estimators(corpus: Corpus) -> dict[str, Estimator]:
    return {key: score for metric in METRICS for key, score in estimators(corpus, metric).items()}


def _resample(
    first: dict[str, Estimator], second: dict[str, Estimator], clips: int, resamples: int, seed: int
) -> dict[str, Difference]:
    if clips < 2:
        raise DivcapError("comparing two systems needs at least two clips")
    if resamples < 1 or seed < 0:
        raise DivcapError(f"resamples must be positive and seed not negative, but are {resamples} and {seed}")
    random = np.random.default_rng(seed)
    drawn: dict[str, list[np.ndarray]] = {key: [] for key in first if key in second}
    step = max(1, _WEIGHTS_AT_ONCE // clips)
    for done in range(0, resamples, step):
        draws = (random.integers(clips, size=clips) for _ in range(min(step, resamples - done)))
        weights = np.array([np.bincount(draw, minlength=clips) for draw in draws], np.float64)
        for key, parts in drawn.items():
            parts.append(first[key](weights) - second[key](weights))

    once = np.ones((1, clips))
    differences = {}
    for key, parts in drawn.items():
        # With unequal counts, a resample may hold no clip that has an mBLEU.
        low, high = np.nanpercentile(np.concatenate(parts), _PERCENTILES)
        differences[key] = Difference(
            float(first[key](once)[0] - second[key](once)[0]), float(low), float(high)
        )
    return differences
