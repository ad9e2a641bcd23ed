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
        words = tuple(text.split())
        spans = (words[start : start + n] for n in _PHRASE_LENGTHS for start in range(len(words) - n + 1))
        counts.update(dict.fromkeys(spans, count))
    repeated = [phrase for phrase in counts if counts[phrase] > 1 and not FUNCTION_WORDS.issuperset(phrase)]
    chosen: list[tuple[str, int]] = []
    taken: set[tuple[str, str]] = set()
    for phrase in sorted(repeated, key=lambda phrase: (-counts[phrase], -len(phrase), phrase)):
        if len(chosen) < _SHOWN and taken.isdisjoint(pairwise(phrase)):
            chosen.append((" ".join(phrase), counts[phrase]))
            taken.update(pair for pair in pairwise(phrase) if not FUNCTION_WORDS.issuperset(pair))
    return chosen
