"""Accuracy and diversity of captions, in NumPy. Importing this package does not load torch."""

from divcap.metrics.fluency import copied_share, is_broken
from divcap.metrics.scores import METRICS, score_captions, score_clips, score_humans

__all__ = ["METRICS", "copied_share", "is_broken", "score_captions", "score_clips", "score_humans"]
