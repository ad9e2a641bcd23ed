"""Words to token ids and back."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from divcap.errors import DivcapError
from divcap.text.words import FUNCTION_WORDS, SAME_SENSE, UNKNOWN_WORD, split_words, stem

EOS = 0
"""Ends a caption and pads it, so a caption's tokens run up to and include its first 0."""

MAX_WORDS = 65_000
"""N-grams are packed at 16 bits a token."""


class Vocabulary:
    """Ids are <eos>, the words, <unk>, <sos>. The output layer stops before <unk>: it is never generated."""

    def __init__(self, words: Sequence[str]) -> None:
        if len(words) > MAX_WORDS:
            raise DivcapError(
                f"the captions hold {len(words):,} different words and the limit is {MAX_WORDS:,}; "
                "raise model.min_word_count"
            )
        self.words = list(words)
        self.tokens = ["<eos>", *words, UNKNOWN_WORD, "<sos>"]
        self.unknown = len(words) + 1
        self.start = self.unknown + 1
        self.output_size = self.unknown
        self.ids = {word: index for index, word in enumerate(words, start=1)}

    @classmethod
    def from_captions(
        cls, captions: Iterable[str], *, min_count: int = 1, known: Sequence[str] = ()
    ) -> "Vocabulary":
        """`known` words keep their ids; new ones follow, the most frequent first."""
        counts = Counter(word for caption in captions for word in split_words(caption))
        taken = {*known, UNKNOWN_WORD}
        new = [word for word, count in counts.items() if count >= min_count and word not in taken]
        new.sort(key=lambda word: (-counts[word], word))
        return cls([*known, *new])

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def stems(self) -> np.ndarray:
        """A number for each token's stem, which stems of the same sense share.

        It is the id of the first word with that stem, and 0 for <eos> and for function words.
        """
        numbers = np.zeros(len(self), np.int64)
        for root, ids in self.ids_by_stem.items():
            sense = SAME_SENSE.get(root, root)
            ids_of_sense = self.ids_by_stem.get(sense, ids)
            numbers[ids] = ids_of_sense[0]
        function_ids = [self.ids[word] for word in FUNCTION_WORDS if word in self.ids]
        numbers[function_ids] = 0
        return numbers

    @cached_property
    def relatives(self) -> np.ndarray:
        """(tokens, most relatives): the words with each token's stem, padded with <eos>."""
        families = defaultdict(list)
        for token in np.flatnonzero(self.stems):
            families[self.stems[token]].append(token)
        largest_family = max(map(len, families.values()), default=1)
        table = np.full((len(self), largest_family), EOS)
        for family in families.values():
            table[family, : len(family)] = family
        return table

    @cached_property
    def ids_by_stem(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for word, index in self.ids.items():
            found[stem(word)].append(index)
        return dict(found)

    def ids_of(self, stems: Iterable[str]) -> list[int]:
        """The id of every word that has one of these stems."""
        return [index for root in stems for index in self.ids_by_stem.get(root, ())]

    def encode(self, captions: Sequence[str], max_tokens: int) -> np.ndarray:
        """(captions, tokens), as wide as the longest. A long caption is cut to leave room for <eos>."""
        rows = [split_words(caption)[: max_tokens - 1] for caption in captions]
        longest = max(map(len, rows), default=0)
        tokens = np.full((len(rows), longest + 1), EOS, dtype=np.int64)
        for row, words in zip(tokens, rows, strict=True):
            row[: len(words)] = [self.ids.get(word, self.unknown) for word in words]
        return tokens

    def decode(self, tokens: Sequence[int]) -> str:
        end = tokens.index(EOS) if EOS in tokens else len(tokens)
        return " ".join(self.tokens[token] for token in tokens[:end])
