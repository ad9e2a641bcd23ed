"""Keeps a new vocabulary to the words that its decoder can write."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from divcap.errors import DivcapError, name_some
from divcap.messages import tell
from divcap.registry import DECODERS
from divcap.text.vocabulary import Vocabulary
from divcap.text.words import split_words

_MOST_LOST_SHARE = 0.1
"""The largest share of the captions' words, counting repeats, that the decoder may be unable to write.
A larger share means that its tokenizer does not fit the captions."""


def writable_vocabulary(
    vocabulary: Vocabulary, decoder: Mapping[str, Any], captions: Sequence[str], data_label: str
) -> Vocabulary:
    """The vocabulary without the words that the decoder cannot write, which then become <unk>.
    `decoder` holds the decoder's name and options."""
    options = dict(decoder)
    decoder_class = DECODERS.find(options.pop("name", None))
    lost = decoder_class.unwritable_words(vocabulary.words, **options)
    if not lost:
        return vocabulary

    counts: Counter[str] = Counter()
    for caption in captions:
        counts.update(split_words(caption))
    lost_share = sum(counts[word] for word in lost) / counts.total()
    problem = f"{data_label}: the decoder has no pieces for {name_some(lost)}"
    if lost_share > _MOST_LOST_SHARE:
        if options.get("restrict_output") and "tokenizer" in options:
            remedy = "It was trained with restrict_output, so start from a model that was not"
        else:
            remedy = "It needs a tokenizer for the captions' language"
        raise DivcapError(f"{problem}, which are {lost_share:.0%} of the captions' words. {remedy}")
    tell(f"{problem}. Training skips each such word, and the model never writes it.")
    left_out = set(lost)
    return Vocabulary([word for word in vocabulary.words if word not in left_out])
