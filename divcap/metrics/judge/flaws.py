"""The chance that a caption is ungrammatical, senseless, or says one thing twice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from divcap.errors import DivcapError
from divcap.metrics.judge.reading import Reading, as_sentence, read
from divcap.text.words import sense_stems, split_words, stops_short_or_loops

HEAD = Path(__file__).with_name("head.safetensors")
"""A logistic regression on `evidence`, which `python -m flaws judge` fits."""
SUMMARIES = 14
"""A caption's features are this many single numbers, followed by the language model's pooled states."""


def flaw_probabilities(captions: Sequence[str]) -> np.ndarray:
    """Each English caption's chance of being flawed. Case and punctuation are ignored."""
    if isinstance(captions, str) or not all(isinstance(caption, str) for caption in captions):
        raise DivcapError("expected a list of captions, each of them a string")
    head = load_file(HEAD)
    logits = np.zeros(len(captions))
    for places, features in evidence(captions):
        logits[places] = features @ head["weight"] + head["bias"]
    chances = (1 + np.tanh(logits / 2)) / 2  # The logistic function, in a form that cannot overflow.
    has_words = np.array([bool(split_words(caption)) for caption in captions], bool)
    return np.where(has_words, chances, 1.0)


def evidence(captions: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
    """For each distinct caption: its places in `captions`, and the features that the regression reads."""
    places: dict[str, list[int]] = {}
    for place, caption in enumerate(captions):
        places.setdefault(as_sentence(split_words(caption)), []).append(place)
    for sentence, reading in read(list(places)):
        yield places[sentence], _features(split_words(sentence), reading)


def _features(words: Sequence[str], reading: Reading) -> np.ndarray:
    """The stored weights depend on this order."""
    log_probabilities = reading.log_probabilities
    # How much likelier each token was than expected. A rare word is no flaw where any word might have come.
    above_expected = log_probabilities + reading.entropies
    worst_first = np.sort(above_expected)
    stems = sense_stems(words)
    repeated_stems = len(stems) - len(set(stems))
    bigrams = list(pairwise(words))
    repeats_a_bigram = len(set(bigrams)) < len(bigrams)
    summaries = [
        log_probabilities.sum(),
        log_probabilities.mean(),
        log_probabilities.min(),
        log_probabilities[-1],
        worst_first.sum(),
        worst_first[0],
        worst_first[:3].sum(),
        above_expected[-1],
        reading.entropies.mean(),
        np.log(max(1, len(words))),
        float(repeated_stems > 0),
        min(3, repeated_stems),
        float(repeats_a_bigram),
        float(stops_short_or_loops(words)),
    ]
    states = reading.states / np.sqrt((reading.states**2).mean(axis=1, keepdims=True))
    pooled_states = [states.mean(axis=0), states[-1], states.max(axis=0), states.min(axis=0)]
    return np.concatenate([summaries, *pooled_states])
