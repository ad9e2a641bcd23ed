"""Filters of words, for a generator that writes pieces."""

from collections.abc import Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.text.pieces import Pieces
from divcap.text.vocabulary import EOS

_ROOT = 0


class Spelling(LogitFilter):
    """Keeps a caption to the vocabulary's words, and gives each word's pieces what `filters` give the word.

    The words' spellings form a tree. A node is worth the best that the filters give any word below it, and a
    piece earns what it adds to that. So a word's pieces earn its own worth in all, and no caption starts on
    a word that it will not be allowed to finish.
    """

    def __init__(
        self, pieces: Pieces, filters: Sequence[LogitFilter], bans: bool, device: torch.device
    ) -> None:
        self.filters, self.bans, self.word_count = filters, bans, pieces.vocabulary.output_size
        self.children: dict[tuple[int, int], int] = {}
        self.word_at: dict[int, int] = {}
        below = []
        for word, spelling in enumerate(pieces.spellings[: self.word_count]):
            node = _ROOT
            for piece in spelling:
                node = self.children.setdefault((node, piece), len(self.children) + 1)
                below.append((node, word))
            self.word_at[node] = word
        self.nodes, self.words = torch.tensor(below, device=device).T
        self.parents, self.pieces = torch.tensor(list(self.children), device=device).T  # Of nodes 1, 2, ...

    def _walk(self, tokens: Sequence[int]) -> tuple[list[int], int]:
        """The words before the one that is being spelled, and that one's node."""
        words, node = [], _ROOT
        for token in tokens:
            if (node, token) not in self.children:
                words.append(self.word_at.get(node, EOS))
                node = _ROOT
            node = self.children.get((node, token), _ROOT)
        return words, node

    def _worth(self, captions: Sequence[list[int]], prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """Of each word after these captions, and of each node."""
        width = prefixes.words.shape[1] + 3  # Always padded, so that the other rows make no difference.
        padded = prefixes.clips.new_tensor([[EOS] * (width - len(each)) + each for each in captions])
        words = padded.new_zeros(len(padded), self.word_count, dtype=torch.float32)
        for each in self.filters:
            each.apply(words, Prefixes(padded, prefixes.clips))
        nodes = words.new_full((len(words), len(self.children) + 1), -torch.inf)
        return words, nodes.scatter_reduce_(
            1, self.nodes.expand(len(words), -1), words[:, self.words], "amax"
        )

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        # A row that has ended is treated as empty, so that it keeps a word to draw.
        walks = [self._walk([] if EOS in row else row) for row in prefixes.words.tolist()]
        node = prefixes.clips.new_tensor([at for _, at in walks])[:, None]
        word = prefixes.clips.new_tensor([self.word_at.get(at, -1) for _, at in walks])[:, None]
        words, now = self._worth([before for before, _ in walks], prefixes)
        _, after = self._worth([[*before, self.word_at.get(at, EOS)] for before, at in walks], prefixes)
        earned = now.gather(1, node).nan_to_num(neginf=0)
        ending = torch.where(word < 0, -torch.inf, words.gather(1, word.clamp(min=0)) - earned)
        gains = torch.where(self.parents == node, now[:, 1:] - earned, -torch.inf)
        gains = torch.where(self.parents == _ROOT, after[:, 1:] + ending.masked_fill(node == _ROOT, 0), gains)
        best = torch.full_like(logits, -torch.inf)
        logits += best.scatter_reduce_(1, self.pieces.expand(len(logits), -1), gains, "amax")
