"""One score for a caption's meaning and for how it reads."""

from collections.abc import Sequence

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions, split_clips
from divcap.metrics.external.sentences import compare_states, sentence_cosine
from divcap.metrics.judge.flaws import flaw_probabilities
from divcap.text.words import split_words


def _coverage(own: np.ndarray, other: np.ndarray) -> float:
    """Each of the reference's tokens takes its best match. People prefer the caption that leaves less out."""
    ours, theirs = (each[1:-1] / np.linalg.norm(each[1:-1], axis=1, keepdims=True) for each in (own, other))
    return float((ours @ theirs.T).max(axis=0).mean()) if len(ours) and len(theirs) else 0.0


def meanings(captions: Sequence[str], references: Captions) -> np.ndarray:
    return compare_states(captions, references, lambda *pair: (sentence_cosine(*pair) + _coverage(*pair)) / 2)


def joined(meaning: np.ndarray, flaws: np.ndarray) -> np.ndarray:
    """A certain flaw costs half. The chance is squared, because people forgive a doubtful one."""
    return meaning - np.abs(meaning) * flaws**2 / 2


def caption_quality(captions: Sequence[str], references: Captions) -> np.ndarray:
    """How near each caption is in meaning to its own list of references, less a penalty for being flawed."""
    if not isinstance(captions, str) and len(captions) != len(references):
        raise DivcapError(
            f"there are {len(captions):,} captions and {len(references):,} lists of references; "
            "give one list for each caption"
        )
    others = (
        [list(map(" ".join, each)) for each in split_clips(references, "references")] if len(captions) else []
    )
    flaws = flaw_probabilities(captions)
    return joined(meanings([" ".join(split_words(each)) for each in captions], others), flaws)
