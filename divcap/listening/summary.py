"""Describes a long recording as a whole, by the sound that dominates it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from divcap.listening.hearing import SILENCE
from divcap.listening.moments import loudness_weights
from divcap.text.captions import Captions, FileDescription, Heard
from divcap.text.words import sense_stems, split_words

_NEARLY_AS_TYPICAL = 0.9
"""A window may describe the file if it has this share of the best window's likeness to the whole."""


class CaptionedWindow(NamedTuple):
    captions: Captions
    seconds: float
    level: float
    """The root mean square of its samples, without their offset."""
    embedding: np.ndarray | None


def summarise(windows: Sequence[CaptionedWindow]) -> FileDescription:
    """The captions are those of the window that is most like the recording's loud parts."""
    sounding = [window for window in windows if not _is_silent(window)]
    if not sounding:
        sounding = list(windows)
    weights = _weights(sounding)
    captions = _most_typical(sounding, weights).captions
    return FileDescription(
        list(captions),
        _heard_anywhere(sounding, weights),
        captions.confidence,
        sum(window.seconds for window in windows),
        _mean_embedding(sounding, weights),
    )


def _is_silent(window: CaptionedWindow) -> bool:
    return [each["label"] for each in window.captions.heard] == [SILENCE]


def _weights(windows: Sequence[CaptionedWindow]) -> np.ndarray:
    """How much each window counts, by its length and its level. The largest weight is 1."""
    levels = np.array([window.level for window in windows]) + 1e-30
    loudness = loudness_weights(torch.from_numpy(levels / levels.max())).numpy()
    weights = loudness * [window.seconds for window in windows]
    return weights / weights.max()


def _content(captions: Captions) -> dict[str, float]:
    """The classes that were heard with their scores or, from a model that names none, its caption's stems."""
    if captions.heard:
        return {each["label"]: each["score"] for each in captions.heard}
    return dict.fromkeys(sense_stems(split_words(captions[0])), 1.0)


def _most_typical(windows: Sequence[CaptionedWindow], weights: np.ndarray) -> CaptionedWindow:
    """Of the windows whose content is nearest to the weighted mean of them all, the surest."""
    contents = [_content(window.captions) for window in windows]
    names = sorted(set().union(*contents))
    vectors = np.zeros((len(windows), len(names)))
    for row, content in enumerate(contents):
        vectors[row] = [content.get(name, 0) for name in names]
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    likeness = vectors @ (weights @ vectors)
    typical = np.flatnonzero(likeness >= _NEARLY_AS_TYPICAL * likeness.max()).tolist()

    def sureness(row: int) -> tuple[float, float]:
        confidence = windows[row].captions.confidence
        return weights[row] * (1 if confidence is None else confidence), likeness[row]

    return windows[max(typical, key=sureness)]


def _heard_anywhere(windows: Sequence[CaptionedWindow], weights: np.ndarray) -> list[Heard]:
    """Each class with its best score, which is lowered in a window that counts for less."""
    scores: dict[str, float] = {}
    for window, weight in zip(windows, weights.tolist(), strict=True):
        for each in window.captions.heard:
            # A clip's own scores are a cubic mean over its moments, so weights enter as their cube roots.
            score = round(each["score"] * weight ** (1 / 3), 3)
            scores[each["label"]] = max(score, scores.get(each["label"], 0))
    strongest_first = sorted(scores, key=lambda label: -scores[label])
    return [Heard(label=label, score=scores[label]) for label in strongest_first]


def _mean_embedding(windows: Sequence[CaptionedWindow], weights: np.ndarray) -> np.ndarray | None:
    embeddings = [window.embedding for window in windows if window.embedding is not None]
    if len(embeddings) < len(windows):
        return None
    return np.average(embeddings, axis=0, weights=weights).astype(np.float32)
