"""The chance that a caption is ungrammatical, senseless, or says one thing twice."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from divcap.errors import DivcapError
from divcap.metrics.judge.reading import Reading, as_sentence, read
from divcap.text.words import is_broken, sense_stems, split_words

HEAD = Path(__file__).with_name("head.safetensors")
"""A logistic regression on `evidence`, which `python -m flaws judge` fits."""
SUMMARIES = 14
"""How many of the evidence's numbers come before the pooled states."""


def _evidence(words: Sequence[str], reading: Reading) -> np.ndarray:
    likelihoods, stems, pairs = reading.log_probabilities, sense_stems(words), list(pairwise(words))
    # A rare word is no flaw where any word might have come.
    surprises = np.sort(likelihoods + reading.entropies)
    repeats = len(stems) - len(set(stems))
    summaries = [
        *(likelihoods.sum(), likelihoods.mean(), likelihoods.min(), likelihoods[-1]),
        *(surprises.sum(), surprises[0], surprises[:3].sum(), likelihoods[-1] + reading.entropies[-1]),
        *(reading.entropies.mean(), np.log(max(1, len(words)))),
        *(repeats > 0, min(3, repeats), len(pairs) > len(set(pairs)), is_broken(words)),
    ]
    states = reading.states / np.sqrt((reading.states**2).mean(axis=1, keepdims=True))
    return np.concatenate(
        [summaries, states.mean(axis=0), states[-1], states.max(axis=0), states.min(axis=0)]
    )


def evidence(captions: Sequence[str]) -> Iterator[tuple[list[int], np.ndarray]]:
    """For each distinct caption, the places where it stands and what the head reads."""
    places: dict[str, list[int]] = {}
    for place, caption in enumerate(captions):
        places.setdefault(as_sentence(split_words(caption)), []).append(place)
    for sentence, reading in read(list(places)):
        yield places[sentence], _evidence(split_words(sentence), reading)


def flaw_probabilities(captions: Sequence[str]) -> np.ndarray:
    """Each English caption's chance of being flawed. Case and punctuation are ignored."""
    if isinstance(captions, str) or not all(isinstance(caption, str) for caption in captions):
        raise DivcapError("expected a list of captions, each of them a string")
    head, logits = load_file(HEAD), np.zeros(len(captions))
    for places, found in evidence(captions):
        logits[places] = found @ head["weight"] + head["bias"]
    has_words = np.array([bool(split_words(caption)) for caption in captions], bool)
    return np.where(has_words, (1 + np.tanh(logits / 2)) / 2, 1.0)
