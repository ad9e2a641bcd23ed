"""Similarity in meaning: the cosine of sentence embeddings."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import numpy as np

from divcap.metrics.external.hub import HubModel, exact_inference

SENTENCE_MODEL = HubModel("sentence-transformers/all-MiniLM-L6-v2")

_MAX_TOKENS = 256  # the model's own setting
_BATCH, _PAIRS_AT_ONCE = 128, 4096


def score_similarity(
    candidates: Sequence[str], references: Sequence[Sequence[str]], model: HubModel = SENTENCE_MODEL
) -> tuple[float, np.ndarray]:
    """The mean over clips, and each clip's mean cosine between its candidate and its references."""
    clips = compare_states(candidates, references, sentence_cosine, model)
    return float(clips.mean()), clips


def sentence_cosine(own: np.ndarray, other: np.ndarray) -> float:
    """A caption's embedding is the mean of its tokens' states."""
    first, second = own.sum(axis=0, dtype=np.float64), other.sum(axis=0, dtype=np.float64)
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def compare_states(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    measure: Callable[[np.ndarray, np.ndarray], float],
    model: HubModel = SENTENCE_MODEL,
) -> np.ndarray:
    """Each candidate's mean `measure` against its references, from the captions' (tokens, width) states."""
    tokenizer, network = model.load("AutoTokenizer"), model.network()
    from tqdm import trange

    scores = []
    for start in trange(
        0, len(candidates), _PAIRS_AT_ONCE, desc="comparing meanings", disable=None, leave=False
    ):
        own, others = candidates[start : start + _PAIRS_AT_ONCE], references[start : start + _PAIRS_AT_ONCE]
        states = dict(_token_states({*own, *chain.from_iterable(others)}, tokenizer, network))
        for caption, theirs in zip(own, others, strict=True):
            scores.append(np.mean([measure(states[caption], states[other]) for other in theirs]))
    return np.array(scores)


def _token_states(captions: set[str], tokenizer: Any, network: Any) -> Iterator[tuple[str, np.ndarray]]:
    ordered = sorted(captions, key=lambda text: (len(text), text))  # So that batches hold little padding.
    for start in range(0, len(ordered), _BATCH):
        chosen = ordered[start : start + _BATCH]
        batch = tokenizer(chosen, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        with exact_inference():
            states = network(**batch).last_hidden_state.numpy()
        yield from zip(
            chosen, map(np.compress, batch["attention_mask"].numpy(), states, repeat(0)), strict=True
        )
