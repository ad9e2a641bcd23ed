"""What training would silently make of a data set's captions."""

from collections.abc import Iterable

from divcap.text.unsegmented import unsegmented
from divcap.text.words import split_words

MOST_FITTED_TOKENS = 200


def fitted_max_tokens(captions: Iterable[str], least: int) -> int:
    """Room for the longest caption and its end token, but one runaway row must not slow every search."""
    longest = max((len(split_words(caption)) for caption in captions), default=0)
    return max(least, min(longest + 1, MOST_FITTED_TOKENS))


def caption_warnings(captions: Iterable[str], max_tokens: int) -> list[str]:
    """A sentence for each way in which the captions would be learnt wrongly, with its remedy."""
    texts = list(captions)
    lengths = [len(split_words(text)) for text in texts]
    warnings = []
    # One token ends the caption.
    cut = [length for length in lengths if length >= max_tokens]
    if cut:
        warnings.append(
            f"{len(cut):,} of {len(texts):,} captions are cut to {max_tokens - 1} words in training; "
            f"--model.max_tokens={max(cut) + 1} would keep them whole"
        )
    joined = unsegmented(texts)
    if joined:
        warnings.append(
            f"{len(joined):,} of {len(texts):,} captions look unsegmented, as {joined[0][:40]!r} does, "
            "so the model learns whole phrases as words; put spaces between the words"
        )
    return warnings
