"""Whether a caption is specific: as a query against every clip's references, does it find its own clip?

A caption, and a clip's references taken together, are each a tf-idf vector over the stems of their content
words. Clips are ranked by the cosine between the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from divcap.metrics.ngrams import Join, Words
from divcap.text.words import FUNCTION_WORDS, UNKNOWN_WORD, stem

RANKS_THAT_COUNT = 10

_TIE_TOLERANCE = 1e-9  # Equal cosines can differ by rounding.
_COSINES_AT_ONCE = 1 << 19


@dataclass(frozen=True)
class _Vectors:
    """Sparse vectors, with one entry for each distinct stem of a text, sorted by text and then by stem."""

    text: np.ndarray
    stem: np.ndarray
    weight: np.ndarray

    def select(self, entries: np.ndarray) -> "_Vectors":
        return _Vectors(self.text[entries], self.stem[entries], self.weight[entries])


def finds_own_clip(
    queries: Sequence[Words], own_clip: np.ndarray, references: Sequence[Sequence[Words]]
) -> np.ndarray:
    """For each query, whether its own clip is among the first ten.

    Every clip that ties with it ranks above it, and a query that has nothing in common with it finds nothing.
    """
    documents = [list(chain.from_iterable(captions)) for captions in references]
    stem_ids = _number_stems([*documents, *queries])
    stems = max(stem_ids.values(), default=0) + 1
    document_counts = _count_stems(documents, stem_ids, stems)
    clips_with_stem = np.bincount(document_counts.stem, minlength=stems)
    idf = np.log(len(documents) / np.maximum(clips_with_stem, 1))
    clip_vectors = _unit_tf_idf(document_counts, idf)
    query_vectors = _unit_tf_idf(_count_stems(queries, stem_ids, stems), idf)

    own_cosine = _own_cosines(query_vectors, own_clip, clip_vectors, stems)
    tying_cosine = own_cosine * (1 - _TIE_TOLERANCE)

    # Go through the clips in blocks, and drop a query as soon as too many clips rank with or above its own.
    rank = np.zeros(len(queries), np.int64)
    is_found = own_cosine > 0
    start = 0
    while start < len(documents) and is_found.any():
        remaining = np.flatnonzero(is_found)
        stop = min(start + max(1, _COSINES_AT_ONCE // len(remaining)), len(documents))
        cosines = _cosines(query_vectors, is_found, clip_vectors, range(start, stop), stems)
        rank[remaining] += (cosines >= tying_cosine[remaining, None]).sum(axis=1)
        is_found &= rank <= RANKS_THAT_COUNT
        start = stop
    return is_found


def _number_stems(texts: Sequence[Words]) -> dict[str, int]:
    """Each content word's stem, as a number."""
    numbers: dict[str, int] = {}
    stem_ids = {}
    for word in dict.fromkeys(chain.from_iterable(texts)):
        if word not in FUNCTION_WORDS and word != UNKNOWN_WORD:
            stem_ids[word] = numbers.setdefault(stem(word), len(numbers))
    return stem_ids


def _count_stems(texts: Sequence[Words], stem_ids: dict[str, int], stems: int) -> _Vectors:
    text = np.repeat(np.arange(len(texts)), [len(words) for words in texts])
    ids = np.array([stem_ids.get(word, -1) for word in chain.from_iterable(texts)], np.int64)
    is_content = ids >= 0
    keys, counts = np.unique(text[is_content] * stems + ids[is_content], return_counts=True)
    return _Vectors(keys // stems, keys % stems, counts)


def _unit_tf_idf(counts: _Vectors, idf: np.ndarray) -> _Vectors:
    weight = counts.weight * idf[counts.stem]
    norm = np.sqrt(np.bincount(counts.text, weight**2))
    norm[norm == 0] = 1
    return _Vectors(counts.text, counts.stem, weight / norm[counts.text])


def _own_cosines(queries: _Vectors, own_clip: np.ndarray, clips: _Vectors, stems: int) -> np.ndarray:
    """The cosine between each query and its own clip."""
    clip_keys = clips.text * stems + clips.stem
    query_keys = own_clip[queries.text] * stems + queries.stem
    is_shared = np.isin(query_keys, clip_keys)
    shared = queries.select(is_shared)
    clip_weights = clips.weight[np.searchsorted(clip_keys, query_keys[is_shared])]
    return np.bincount(shared.text, shared.weight * clip_weights, minlength=len(own_clip))


def _cosines(queries: _Vectors, chosen: np.ndarray, clips: _Vectors, block: range, stems: int) -> np.ndarray:
    """(chosen queries, clips of the block). `chosen` is a mask over the queries."""
    queries = queries.select(chosen[queries.text])
    row = (np.cumsum(chosen) - 1)[queries.text]
    clips = clips.select((clips.text >= block.start) & (clips.text < block.stop))
    clips = clips.select(np.argsort(clips.stem, kind="stable"))
    column = clips.text - block.start

    cosines = np.zeros(chosen.sum() * len(block))
    for i, j in Join(clips.stem, stems).pairs(queries.stem):
        cells = row[i] * len(block) + column[j]
        cosines += np.bincount(cells, queries.weight[i] * clips.weight[j], minlength=len(cosines))
    return cosines.reshape(-1, len(block))
