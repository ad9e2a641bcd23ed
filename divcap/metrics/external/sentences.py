"""Similarity in meaning: the cosine of sentence embeddings."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np

from divcap.metrics.external.hub import HubModel, exact_inference

SENTENCE_MODEL = HubModel("sentence-transformers/all-MiniLM-L6-v2")

_MAX_TOKENS = 256  # the model's own setting


def score_similarity(
    candidates: Sequence[str], references: Sequence[Sequence[str]], model: HubModel = SENTENCE_MODEL
) -> tuple[float, np.ndarray]:
    """The mean over clips, and each clip's mean cosine between its candidate and its references."""
    clips = compare_states(candidates, references, sentence_cosine, model)
    return float(clips.mean()), clips


def sentence_cosine(first_states: np.ndarray, second_states: np.ndarray) -> float:
    """A caption's embedding is the mean of its tokens' states. Their sum has the same direction."""
    first = first_states.sum(axis=0, dtype=np.float64)
    second = second_states.sum(axis=0, dtype=np.float64)
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def compare_states(
    candidates: Sequence[str],
    references: Sequence[Sequence[str]],
    measure: Callable[[np.ndarray, np.ndarray], float],
    model: HubModel = SENTENCE_MODEL,
    *,
    batch_size: int = 128,
    candidates_at_once: int = 4096,
) -> np.ndarray:
    """Each candidate's mean `measure` against its references, from the captions' (tokens, width) states.

    Only the states of `candidates_at_once` candidates and of their references are held in memory.
    """
    tokenizer = model.load("AutoTokenizer")
    network = model.network()
    from divcap.bars import progress_bar

    scores = []
    starts = range(0, len(candidates), candidates_at_once)
    for start in progress_bar(starts, "comparing meanings"):
        piece = slice(start, start + candidates_at_once)
        captions = set(chain(candidates[piece], *references[piece]))
        states = dict(_token_states(captions, tokenizer, network, batch_size))
        for candidate, own_references in zip(candidates[piece], references[piece], strict=True):
            values = [measure(states[candidate], states[reference]) for reference in own_references]
            scores.append(np.mean(values))
    return np.array(scores)


def _token_states(
    captions: set[str], tokenizer: Any, network: Any, batch_size: int
) -> Iterator[tuple[str, np.ndarray]]:
    ordered = sorted(captions, key=lambda text: (len(text), text))  # So that batches hold little padding.
    for start in range(0, len(ordered), batch_size):
        texts = ordered[start : start + batch_size]
        batch = tokenizer(texts, padding=True, truncation=True, max_length=_MAX_TOKENS, return_tensors="pt")
        with exact_inference():
            states = network(**batch).last_hidden_state.numpy()
        is_token = batch["attention_mask"].numpy().astype(bool)
        for row, text in enumerate(texts):
            yield text, states[row, is_token[row]]
