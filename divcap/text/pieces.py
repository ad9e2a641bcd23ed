"""A pretrained decoder's pieces, and the way between them and the words that everything else reads."""

from collections.abc import Iterable, Sequence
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


class Pieces:
    """Tokens are numbered as a `Vocabulary`'s are: <eos>, the pieces that are `kept`, <unk>, <sos>."""

    def __init__(self, tokenizer: Any, kept: Sequence[int], vocabulary: Vocabulary) -> None:
        self._tokenizer, self._kept, self.vocabulary = tokenizer, kept, vocabulary
        self.unknown = self.output_size = len(kept) + 1
        self.start = self.unknown + 1
        tokens = {piece: token for token, piece in enumerate(kept, start=1)}
        spelled = [[tokens.get(piece, EOS) for piece in each] for each in spell(tokenizer, vocabulary.words)]
        if lost := [w for w, each in zip(vocabulary.words, spelled, strict=True) if self.decode(each) != w]:
            raise DivcapError(
                f"the decoder has no pieces for {name_some(lost, 5)}. It needs a tokenizer for the captions' "
                "language, and can learn new words only if it was trained without restrict_output"
            )
        self.spellings = [[EOS], *spelled, [self.unknown]]
        """The tokens of each word id."""
        self.begins_word = [True, *(tokenizer.id_to_token(piece)[0] in _SPACES for piece in kept)]
        """For each token that can be written. The end counts as a word, as it does for a decoder of words."""
        self._lengths = np.array([len(each) for each in self.spellings])

    def decode(self, tokens: Sequence[int]) -> str:
        end = tokens.index(EOS) if EOS in tokens else len(tokens)
        text = self._tokenizer.decode([self._kept[token - 1] for token in tokens[:end]])
        return " ".join(split_words(text))

    def to_words(self, tokens: np.ndarray) -> np.ndarray:
        """(..., tokens) -> (..., words), no wider. A word outside the vocabulary becomes <unk>."""
        width = tokens.shape[-1]
        texts = [self.decode(row) for row in tokens.reshape(-1, width).tolist()]
        return self.vocabulary.encode(texts, width + 1)[:, :width].reshape(*tokens.shape[:-1], -1)

    def from_words(self, words: np.ndarray) -> np.ndarray:
        """(..., words) -> (..., tokens), as wide as the longest caption with its <eos>."""
        rows = [
            [token for word in row if word != EOS for token in self.spellings[word]]
            for row in words.reshape(-1, words.shape[-1]).tolist()
        ]
        width = max(map(len, rows)) + 1
        return np.array([row + [EOS] * (width - len(row)) for row in rows]).reshape(*words.shape[:-1], -1)

    def places(self, words: np.ndarray) -> np.ndarray:
        """Where each of (..., words) begins among its caption's tokens."""
        return self._lengths[words].cumsum(axis=-1) - self._lengths[words]
