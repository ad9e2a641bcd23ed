"""Signs that captions are broken or merely remembered."""

from collections.abc import Iterable, Sequence

from divcap.errors import DivcapError
from divcap.text.words import DANGLING_WORDS, UNKNOWN_WORD, split_words


def is_broken(words: Sequence[str]) -> bool:
    """Whether a caption is empty, repeats a trigram, or stops on a word such as "and"."""
    if not words or words[-1] in DANGLING_WORDS:
        return True
    trigrams = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(trigrams)) < len(trigrams)


def copied_share(predictions: Sequence[Sequence[str]], training_captions: Iterable[str]) -> float:
    """The share of all predicted captions that are, word for word, a training caption."""
    seen = {" ".join(split_words(caption)) for caption in training_captions}
    captions = [split_words(caption) for clip in predictions for caption in clip]
    if not captions:
        raise DivcapError("there are no captions to score")
    return sum(UNKNOWN_WORD not in words and " ".join(words) in seen for words in captions) / len(captions)
