"""One score for a caption's meaning and for how it reads."""

from collections.abc import Sequence

import numpy as np

from divcap.errors import DivcapError
from divcap.metrics.corpus import Captions, split_clips
from divcap.metrics.external.sentences import compare_states, sentence_cosine
from divcap.metrics.judge.flaws import flaw_probabilities
from divcap.text.words import split_words


def _token_recall(caption_states: np.ndarray, reference_states: np.ndarray) -> float:
    """Each of the reference's tokens takes its best match. People prefer the caption that leaves less out."""
    ours = _unit_word_states(caption_states)
    theirs = _unit_word_states(reference_states)
    if len(ours) == 0 or len(theirs) == 0:
        return 0.0
    return float((ours @ theirs.T).max(axis=0).mean())


def _unit_word_states(states: np.ndarray) -> np.ndarray:
    words = states[1:-1]  # Without [CLS] and [SEP].
    return words / np.linalg.norm(words, axis=1, keepdims=True)


def _meaning(caption_states: np.ndarray, reference_states: np.ndarray) -> float:
    similarity = sentence_cosine(caption_states, reference_states)
    return (similarity + _token_recall(caption_states, reference_states)) / 2


def meanings(captions: Sequence[str], references: Captions) -> np.ndarray:
    """How near each caption is in meaning to its own list of references."""
    return compare_states(captions, references, _meaning)


def joined(meaning: np.ndarray, flaws: np.ndarray) -> np.ndarray:
    """Quality from its two parts. A certain flaw costs half, and people mostly forgive a doubtful one."""
    return meaning - np.abs(meaning) * flaws**2 / 2


def caption_quality(captions: Sequence[str], references: Captions) -> np.ndarray:
    """How near each caption is in meaning to its own list of references, less a penalty for being flawed."""
    if not isinstance(captions, str) and len(captions) != len(references):
        raise DivcapError(
            f"there are {len(captions):,} captions and {len(references):,} lists of references; "
            "give one list for each caption"
        )
    plain_references = []
    if len(captions) > 0:
        for clip in split_clips(references, "references"):
            plain_references.append([" ".join(words) for words in clip])
    flaws = flaw_probabilities(captions)
    plain_captions = [" ".join(split_words(caption)) for caption in captions]
    return joined(meanings(plain_captions, plain_references), flaws)
