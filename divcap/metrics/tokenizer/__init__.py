"""How captions become the words that are scored."""

from collections.abc import Callable, Sequence
from itertools import chain

from divcap.messages import tell
from divcap.metrics.tokenizer.ptb import ptb_text
from divcap.text.markers import without_markers
from divcap.text.unsegmented import space_characters, unsegmented
from divcap.text.words import split_words

Tokenizer = Callable[[str], str]
"""A caption → its words, between spaces."""


def plain_text(caption: str) -> str:
    """The words that the generator is trained on."""
    return " ".join(split_words(caption))


TOKENIZERS: dict[str, Tokenizer] = {"ptb": ptb_text, "plain": plain_text}


def tokenizer_for(*tables: Sequence[Sequence[str]], name: str = "ptb") -> Tokenizer:
    """One for all the tables that are scored together, so that their words can match."""
    split = TOKENIZERS[name]
    for table in tables:
        joined = unsegmented(chain.from_iterable(table))
        if joined:
            tell(f"Text without spaces between its words, such as {joined[0][:40]!r}, is scored by character")
            return lambda caption: split(space_characters(without_markers(caption)))
    return lambda caption: split(without_markers(caption))
