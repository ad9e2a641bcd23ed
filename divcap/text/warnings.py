"""What training would silently make of a data set's captions."""

from collections.abc import Iterable

from divcap.text.unsegmented import unsegmented
from divcap.text.words import split_words

MOST_FITTED_TOKENS = 200


def fitted_max_tokens(captions: Iterable[str], least: int) -> int:
    """Room for the longest caption and its end token. One runaway row must not slow every search."""
    return max(least, min(MOST_FITTED_TOKENS, 1 + max(map(len, map(split_words, captions)), default=0)))


def caption_warnings(captions: Iterable[str], max_tokens: int) -> list[str]:
    """A sentence for each way in which the captions would be learnt wrongly, with its remedy."""
    texts = list(captions)
    words = [split_words(text) for text in texts]
    warnings = []
    # One token ends the caption.
    if cut := [len(caption) for caption in words if len(caption) >= max_tokens]:
        warnings.append(
            f"{len(cut):,} of {len(texts):,} captions are cut to {max_tokens - 1} words in training; "
            f"--model.max_tokens={max(cut) + 1} would keep them whole"
        )
    if joined := unsegmented(texts):
        warnings.append(
            f"{len(joined):,} of {len(texts):,} captions look unsegmented, as {joined[0][:40]!r} does, "
            "so the model learns whole phrases as words; put spaces between the words"
        )
    return warnings
