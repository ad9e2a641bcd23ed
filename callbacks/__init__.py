"""What watches a run."""

from divcap.lazy import lazy_attributes

_HOMES = {
    "CaptionValidation": "validation",
    "Checkpoints": "checkpoints",
    "ExampleCaptions": "examples",
    "PredictionWriter": "predictions",
    "ValueLog": "values",
}
__all__ = list(_HOMES)
__getattr__ = lazy_attributes(__name__, _HOMES)
