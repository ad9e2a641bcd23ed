"""Accuracy, diversity and flaws of captions. Importing this package does not load torch."""

from divcap.metrics.humans import score_humans
from divcap.metrics.judge.flaws import flaw_probabilities
from divcap.metrics.judge.quality import caption_quality
from divcap.metrics.scores import METRICS, copied_share, score_captions, score_clips
from divcap.metrics.shuffling import ShuffleControl, score_shuffled, shuffle_among_clips
from divcap.text.words import is_broken

__all__ = [
    "METRICS",
    "ShuffleControl",
    "caption_quality",
    "copied_share",
    "flaw_probabilities",
    "is_broken",
    "score_captions",
    "score_clips",
    "score_humans",
    "score_shuffled",
    "shuffle_among_clips",
]
