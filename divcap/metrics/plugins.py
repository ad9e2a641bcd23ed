"""Metrics that a plugin registered, for `divcap score` and for a run's validation and test."""

from collections.abc import Collection, Iterable, Mapping
from numbers import Real

from divcap import registry
from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions


def score_plugins(
    names: Iterable[str], predictions: Captions, references: Captions, *, taken: Collection[str]
) -> dict[str, float]:
    """The scores of the named metrics. `taken` holds the keys of the other scores, which none may reuse."""
    scores: dict[str, float] = {}
    for name in names:
        for key, value in _call(name, predictions, references).items():
            number = _unwrap_scalar(value)
            if not isinstance(number, Real) or key in taken or key in scores:
                raise DivcapError(
                    f"the metric {name!r} must give numbers under new names, and gave {key}: {number!r}"
                )
            scores[key] = float(number)
    return scores


def _call(name: str, predictions: Captions, references: Captions) -> Mapping[str, object]:
    metric = registry.METRICS.find(name)
    if isinstance(metric, type):
        metric = metric()
    # It gets lists of its own, so that it cannot change what the next metric reads.
    result = metric([list(captions) for captions in predictions], [list(captions) for captions in references])
    return result if isinstance(result, Mapping) else {name: result}


def _unwrap_scalar(value: object) -> object:
    """The Python number in a tensor or an array that has no dimensions. Anything else stays as it is."""
    if hasattr(value, "item") and getattr(value, "ndim", 0) == 0:
        return value.item()
    return value
