"""One LightningModule for each stage."""

from divcap.lazy import lazy_attributes

_HOMES = {
    "MLECaptionModule": "mle",
    "DiscriminatorModule": "discriminator",
    "SemanticEvaluatorModule": "semantic",
    "GANCaptionModule": "gan",
    "CaptioningModule": "captioning",
}
__all__ = list(_HOMES)
__getattr__ = lazy_attributes(__name__, _HOMES)
