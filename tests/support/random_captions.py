"""Seeded captions over so few words that long n-grams match and repeat."""

import random

_WORDS = ["a", "dog", "barks", "rain", "falls", "and", "wind"]


def random_clips(seed, clips, counts=(5, 5), lengths=(1, 14), words=_WORDS):
    """`counts` and `lengths` are the fewest and the most captions a clip, and words a caption."""
    draw = random.Random(seed)
    return [
        [" ".join(draw.choices(words, k=draw.randint(*lengths))) for _ in range(draw.randint(*counts))]
        for _ in range(clips)
    ]
