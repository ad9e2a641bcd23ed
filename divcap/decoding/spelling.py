"""Filters of words, for a generator that writes pieces."""

from collections.abc import Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.text.pieces import Pieces
from divcap.text.vocabulary import EOS

_ROOT = 0
_NO_WORD = -1
_LEAST_PADDING = 3


class Spelling(LogitFilter):
    """Keeps a caption to the vocabulary's words, and gives each word's pieces what `filters` give the word.

    The words' spellings form a tree, in which each edge is a piece. A node's worth is the most that the
    filters add to the logit of any word below it. A piece earns its node's worth, less that of the node
    before. So a word's pieces together earn what the filters give the word, and no caption starts on a word
    that it will not be allowed to finish.
    """

    def __init__(
        self, pieces: Pieces, filters: Sequence[LogitFilter], bans: bool, device: torch.device
    ) -> None:
        self.filters = filters
        self.bans = bans
        self._word_count = pieces.vocabulary.output_size
        self._children: dict[tuple[int, int], int] = {}
        """From a node and a piece to the next node. Nodes are numbered from 1, as they are added."""
        self._word_at: dict[int, int] = {}
        """The word whose spelling ends at a node."""
        passes = []
        for word, spelling in enumerate(pieces.spellings[: self._word_count]):
            node = _ROOT
            for piece in spelling:
                node = self._children.setdefault((node, piece), len(self._children) + 1)
                passes.append((node, word))
            self._word_at[node] = word
        # Each pair of a node and a word that is spelled through it.
        self._passed_nodes, self._passing_words = torch.tensor(passes, device=device).T
        # The edge that leads to each node but the root.
        self._edge_starts, self._edge_pieces = torch.tensor(list(self._children), device=device).T

    def _walk(self, tokens: Sequence[int]) -> tuple[list[int], int]:
        """The words before the one that is being spelled, and the node that this one has reached."""
        words: list[int] = []
        node = _ROOT
        if EOS in tokens:  # A caption that has ended counts as empty, so that it keeps a word to draw.
            return words, node
        for token in tokens:
            if (node, token) not in self._children:
                words.append(self._word_at.get(node, EOS))
                node = _ROOT
            node = self._children.get((node, token), _ROOT)
        return words, node

    def _worth(self, captions: Sequence[list[int]], prefixes: Prefixes) -> tuple[Tensor, Tensor]:
        """What the filters give each word that could follow these captions, and each node's worth."""
        # Every caption is padded, so that the other rows make no difference to it.
        width = prefixes.words.shape[1] + _LEAST_PADDING
        padded = prefixes.clips.new_tensor([[EOS] * (width - len(each)) + each for each in captions])
        word_worth = padded.new_zeros(len(padded), self._word_count, dtype=torch.float32)
        for each in self.filters:
            each.apply(word_worth, Prefixes(padded, prefixes.clips))
        node_worth = word_worth.new_full((len(padded), len(self._children) + 1), -torch.inf)
        nodes = self._passed_nodes.expand(len(padded), -1)
        node_worth.scatter_reduce_(1, nodes, word_worth[:, self._passing_words], "amax")
        return word_worth, node_worth

    def apply(self, logits: Tensor, prefixes: Prefixes) -> None:
        walks = [self._walk(tokens) for tokens in prefixes.words.tolist()]
        node = prefixes.clips.new_tensor([reached for _, reached in walks])[:, None]

        # A piece may go on with the word that is being spelled.
        word_worth, node_worth = self._worth([words for words, _ in walks], prefixes)
        earned = node_worth.gather(1, node).nan_to_num(neginf=0)
        going_on = torch.where(self._edge_starts == node, node_worth[:, 1:] - earned, -torch.inf)

        # Or it may begin the next word, if the pieces so far are a whole word. It then also earns the
        # difference between that word's worth and what its pieces have earned.
        word = prefixes.clips.new_tensor([self._word_at.get(reached, _NO_WORD) for _, reached in walks])
        word = word[:, None]
        owed = word_worth.gather(1, word.clamp(min=0)) - earned
        owed = owed.masked_fill(word == _NO_WORD, -torch.inf).masked_fill(node == _ROOT, 0)
        finished = [[*words, self._word_at.get(reached, EOS)] for words, reached in walks]
        _, next_node_worth = self._worth(finished, prefixes)
        edge_gains = torch.where(self._edge_starts == _ROOT, next_node_worth[:, 1:] + owed, going_on)

        # A piece that is on none of the open edges is banned.
        piece_gains = torch.full_like(logits, -torch.inf)
        piece_gains.scatter_reduce_(1, self._edge_pieces.expand(len(logits), -1), edge_gains, "amax")
        logits += piece_gains
