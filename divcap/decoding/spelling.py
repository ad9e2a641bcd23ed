"""Applies logit filters, which work on words, to a pretrained decoder, which writes subword pieces."""

from collections.abc import Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.text.pieces import Pieces
from divcap.text.vocabulary import EOS

_ROOT = 0
_NO_WORD = -1
_EXTRA_COLUMNS = 3
"""The filter of trigrams reads three columns, which even an empty caption must therefore have."""


class Spelling(LogitFilter):
    """Keeps a caption to the vocabulary's words, and spreads each word's logit offset over its pieces.

    A word's offset is what `filters` add to its logit, and is minus infinity if they ban it. The words'
    spellings form a prefix tree, in which each edge is a piece. A node's offset is the highest of any word
    below it. A piece's logit gets the offset of the node that it leads to, less that of the node that it
    leaves. So the offsets of a word's pieces add up to the word's own, and no caption starts on a word that
    it will not be allowed to finish.

    `bans` is whether `filters` forbid words, as opposed to favouring them. Beam search reads it.
    """

    def __init__(
        self, pieces: Pieces, filters: Sequence[LogitFilter], bans: bool, device: torch.device
    ) -> None:
        self.filters = filters
        self.bans = bans
        self._device = device
        self._word_count = pieces.vocabulary.output_size
        self._children: dict[tuple[int, int], int] = {}
        """The edges: from a node and a piece to the next node. Edge i leads to node i + 1."""
        self._word_at: dict[int, int] = {}
        """The word whose spelling ends at a node."""
        paths = []  # A (node, word) pair for each node on each word's path from the root.
        for word, spelling in enumerate(pieces.spellings[: self._word_count]):
            node = _ROOT
            for piece in spelling:
                node = self._children.setdefault((node, piece), len(self._children) + 1)
                paths.append((node, word))
            self._word_at[node] = word
        self._path_nodes, self._path_words = torch.tensor(paths, device=device).T
        self._edge_starts, self._edge_pieces = torch.tensor(list(self._children), device=device).T

    def _walk(self, tokens: Sequence[int]) -> tuple[list[int], int]:
        """A caption's finished words, and the node that its last, unfinished word has reached."""
        words: list[int] = []
        node = _ROOT
        if EOS in tokens:
            # The caption has ended, and its next token is thrown away. It is treated as empty, because a
            # row in which every piece is banned could not be sampled from.
            return words, node
        for token in tokens:
            if (node, token) not in self._children:  # This piece begins the next word.
                words.append(self._word_at.get(node, EOS))
                node = _ROOT
            node = self._children.get((node, token), _ROOT)
        return words, node

    def _offsets(self, captions: Sequence[list[int]], prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """The offsets that follow each of these captions: (rows, words) and (rows, nodes)."""
        # The width does not depend on the longest caption, so that no row affects another.
        width = prefixes.words.shape[1] + _EXTRA_COLUMNS
        left_padded = [[EOS] * (width - len(caption)) + caption for caption in captions]
        word_prefixes = Prefixes(torch.tensor(left_padded, device=self._device), prefixes.clips)
        rows = len(captions)
        word_offsets = torch.zeros(rows, self._word_count, device=self._device)
        for word_filter in self.filters:
            word_filter.apply(word_offsets, word_prefixes)
        node_offsets = word_offsets.new_full((rows, len(self._children) + 1), -torch.inf)
        nodes = self._path_nodes.expand(rows, -1)
        node_offsets.scatter_reduce_(1, nodes, word_offsets[:, self._path_words], "amax")
        return word_offsets, node_offsets

    def _column(self, values: list[int]) -> Tensor:
        return torch.tensor(values, device=self._device)[:, None]

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        walks = [self._walk(tokens) for tokens in prefixes.words.tolist()]
        node = self._column([reached for _, reached in walks])

        # A piece may go on with the unfinished word, along an edge that starts at its node.
        word_offsets, node_offsets = self._offsets([words for words, _ in walks], prefixes)
        added_so_far = node_offsets.gather(1, node).nan_to_num(neginf=0)
        at_edge_ends = node_offsets[:, 1:]  # (rows, edges), since edge i leads to node i + 1.
        going_on = torch.where(self._edge_starts == node, at_edge_ends - added_so_far, -torch.inf)

        # A piece may also begin the next word, if the pieces so far spell a whole word. It then carries the
        # part of that word's offset that its own pieces did not add.
        word = self._column([self._word_at.get(reached, _NO_WORD) for _, reached in walks])
        remainder = word_offsets.gather(1, word.clamp(min=0)) - added_so_far
        remainder = remainder.masked_fill(word == _NO_WORD, -torch.inf)
        remainder = remainder.masked_fill(node == _ROOT, 0)  # No word has been begun.
        finished = [[*words, self._word_at.get(reached, EOS)] for words, reached in walks]
        _, next_node_offsets = self._offsets(finished, prefixes)
        beginning = next_node_offsets[:, 1:] + remainder
        edge_offsets = torch.where(self._edge_starts == _ROOT, beginning, going_on)

        # One piece labels many edges, and takes the best of them. A piece with no open edge is banned.
        piece_offsets = torch.full_like(logits, -torch.inf)
        piece_offsets.scatter_reduce_(1, self._edge_pieces.expand(len(logits), -1), edge_offsets, "amax")
        logits += piece_offsets
