"""Each clip's part in a corpus score, which is what an interval over clips is worked out from."""

from collections.abc import Collection

import numpy as np

from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.scores import METRICS, Estimator, estimators

_WEIGHTS_AT_ONCE = 4_000_000


def clip_values(predictions: Captions, references: Captions, keys: Collection[str]) -> dict[str, np.ndarray]:
    """For each of `keys`, a value for each clip. Their mean is the corpus score.

    For a score that is a mean over clips, such as `coverage`, these are the clips' own scores. For one that
    is not, such as `mbleu_4`, they are its jackknife pseudo-values. A key that cannot be divided among the
    clips, such as `vocab_size` or a plugin's metric, is left out.
    """
    corpus = Corpus(predictions, references)
    values = {}
    for metric in METRICS:
        # A metric's keys begin with its name, as "mbleu_4" does with "mbleu".
        if not any(key.startswith(metric) for key in keys):
            continue
        for key, estimator in estimators(corpus, metric).items():
            if key in keys:
                values[key] = _pseudo_values(estimator, len(predictions))
    return {key: each for key, each in values.items() if np.isfinite(each).all()}


def _pseudo_values(estimator: Estimator, clips: int) -> np.ndarray:
    score = estimator(np.ones((1, clips)))
    if clips == 1:
        return score
    parts = []
    step = max(1, _WEIGHTS_AT_ONCE // clips)
    for first in range(0, clips, step):
        left_out = np.arange(first, min(first + step, clips))
        weights = np.ones((len(left_out), clips))
        weights[np.arange(len(left_out)), left_out] = 0
        parts.append(estimator(weights))
    without_each = np.concatenate(parts)
    return score + (clips - 1) * (without_each.mean() - without_each)
