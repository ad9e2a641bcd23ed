"""Converts between a pretrained decoder's subword tokens, or pieces, and the words that all else reads."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.text.vocabulary import EOS, Vocabulary
from divcap.text.words import split_words

_SPACES = "▁Ġ "
"""How SentencePiece, byte-level BPE and other tokenizers write the space before a word."""


def spell(tokenizer: Any, words: Iterable[str]) -> list[list[int]]:
    """Each word's ids in a `tokenizers.Tokenizer`, as it is written after a space."""
    return [tokenizer.encode(f" {word}", add_special_tokens=False).ids for word in words]


def unspellable(tokenizer: Any, kept: Collection[int], words: Sequence[str]) -> list[str]:
    """The words that need a piece that is not `kept`, or that do not come back from their pieces."""
    available = set(kept)
    lost = []
    for word, spelling in zip(words, spell(tokenizer, words), strict=True):
        if not available.issuperset(spelling) or split_words(tokenizer.decode(spelling)) != [word]:
            lost.append(word)
    return lost


class Pieces:
    """A piece is an id of the pretrained tokenizer, and a token is an id of divcap's. The tokens are
    numbered as a `Vocabulary`'s are: <eos>, then the pieces that are `kept`, then <unk> and <sos>."""

    def __init__(self, tokenizer: Any, kept: Sequence[int], vocabulary: Vocabulary) -> None:
        if lost := unspellable(tokenizer, kept, vocabulary.words):
            raise DivcapError(f"the decoder has no pieces for {name_some(lost, 5)}")
        self._tokenizer = tokenizer
        self._kept = kept
        self.vocabulary = vocabulary
        self.unknown = len(kept) + 1
        self.start = self.unknown + 1
        self.output_size = self.unknown
        """The output layer stops before <unk>, which is never written."""

        token_of = {piece: token for token, piece in enumerate(kept, start=1)}
        self.spellings = [[EOS]]
        """The tokens of each word id."""
        for pieces in spell(tokenizer, vocabulary.words):
            self.spellings.append([token_of[piece] for piece in pieces])
        self.spellings.append([self.unknown])
        self._lengths = np.array([len(spelling) for spelling in self.spellings])

        self.begins_word = [True] + [tokenizer.id_to_token(piece)[0] in _SPACES for piece in kept]
        """For each token that can be written. The end counts as a word, as it does for a decoder of words."""

    def decode(self, tokens: Sequence[int]) -> str:
        end = tokens.index(EOS) if EOS in tokens else len(tokens)
        text = self._tokenizer.decode([self._kept[token - 1] for token in tokens[:end]])
        return " ".join(split_words(text))

    def to_words(self, tokens: np.ndarray) -> np.ndarray:
        """(..., tokens) -> (..., words), no wider. A word outside the vocabulary becomes <unk>."""
        width = tokens.shape[-1]
        texts = [self.decode(row) for row in tokens.reshape(-1, width).tolist()]
        words = self.vocabulary.encode(texts, width + 1)[:, :width]
        return words.reshape(*tokens.shape[:-1], -1)

    def from_words(self, words: np.ndarray) -> np.ndarray:
        """(..., words) -> (..., tokens), as wide as the longest caption with its <eos>."""
        rows = [self._tokens_of(caption) for caption in words.reshape(-1, words.shape[-1]).tolist()]
        width = max(map(len, rows)) + 1
        padded = np.array([row + [EOS] * (width - len(row)) for row in rows])
        return padded.reshape(*words.shape[:-1], -1)

    def _tokens_of(self, caption: Sequence[int]) -> list[int]:
        tokens = []
        for word in caption:
            if word != EOS:
                tokens += self.spellings[word]
        return tokens

    def places(self, words: np.ndarray) -> np.ndarray:
        """Where each of (..., words) begins among its caption's tokens."""
        lengths = self._lengths[words]
        return lengths.cumsum(axis=-1) - lengths
