"""The captions and phrases that a system writes most often."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from divcap.metrics.tokenizer import tokenizer_for
from divcap.text.words import FUNCTION_WORDS

_SHOWN = 5
_PHRASE_LENGTHS = range(3, 9)


@dataclass(frozen=True)
class Repeats:
    total: int
    captions: list[tuple[str, int]]
    phrases: list[tuple[str, int]]
    """With the number of captions that hold each."""


def most_repeated(clips: Sequence[Sequence[str]]) -> Repeats:
    """Case and punctuation make no difference. Nothing that comes only once is listed."""
    tokenizer = tokenizer_for(clips, name="plain")
    counts = Counter(tokenizer(caption) for captions in clips for caption in captions)
    repeated = [(text, count) for text, count in counts.most_common(_SHOWN) if count > 1]
    return Repeats(counts.total(), repeated, _phrases(counts))


def _phrases(captions: Counter[str]) -> list[tuple[str, int]]:
    """Of equally common phrases the longest comes first. One that overlaps an earlier one is left out."""
    counts: Counter[tuple[str, ...]] = Counter()
    for text, count in captions.items():
        for phrase in _phrases_in(tuple(text.split())):
            counts[phrase] += count
    repeated = [phrase for phrase in counts if counts[phrase] > 1 and not FUNCTION_WORDS.issuperset(phrase)]
    repeated.sort(key=lambda phrase: (-counts[phrase], -len(phrase), phrase))

    chosen: list[tuple[str, int]] = []
    pairs_shown: set[tuple[str, str]] = set()
    for phrase in repeated:
        if len(chosen) == _SHOWN:
            break
        if pairs_shown.isdisjoint(pairwise(phrase)):
            chosen.append((" ".join(phrase), counts[phrase]))
            pairs_shown.update(pair for pair in pairwise(phrase) if not FUNCTION_WORDS.issuperset(pair))
    return chosen


def _phrases_in(words: tuple[str, ...]) -> set[tuple[str, ...]]:
    phrases = set()
    for length in _PHRASE_LENGTHS:
        for start in range(len(words) - length + 1):
            phrases.add(words[start : start + length])
    return phrases
