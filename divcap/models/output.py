"""The output layer and its cross-entropy, against targets that a few words may share."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.text.pieces import Pieces

_ENTROPY_STRIDE = 8
"""The entropy is only logged, so every eighth token is enough."""


class TiedOutput(nn.Module):
    """An output layer whose weights are the word embeddings (Press and Wolf, 2017)."""

    def __init__(self, embedding: nn.Embedding, out_features: int) -> None:
        super().__init__()
        self._embedding = (embedding,)  # Not a submodule, so that the weights are stored once.
        self.out_features = out_features
        self.bias = nn.Parameter(torch.zeros(out_features))

    @property
    def weight(self) -> Tensor:
        return self._embedding[0].weight[: self.out_features]

    @torch.no_grad()
    def start_from_counts(self, counts: Tensor) -> None:
        """With each word's frequency in the bias, the embeddings need not hold it."""
        logits = counts[: self.out_features].log1p()
        self.bias.copy_(logits - logits.mean())

    def forward(self, states: Tensor) -> Tensor:
        return F.linear(states, self.weight, self.bias)


OutputLayer = nn.Linear | TiedOutput


class WordShares(NamedTuple):
    """Parts of a probability, and the words that get them, along the last axis."""

    words: Tensor
    shares: Tensor


def on_first_pieces(related: WordShares, captions: Tensor, pieces: Pieces, width: int) -> WordShares:
    """From the words of `captions` to their first `width` tokens: a word's share goes to its first piece."""
    firsts = captions.new_tensor([spelling[0] for spelling in pieces.spellings])
    places = captions.new_tensor(pieces.places(captions.cpu().numpy())).clamp(max=width)
    shape, places = (*captions.shape[:-1], width + 1, related.words.shape[-1]), places[..., None]
    moved = (
        each.new_zeros(shape).scatter_(-2, places.expand_as(each), each)[..., :width, :]
        for each in (firsts[related.words], related.shares)
    )
    return WordShares(*moved)


def _expected(table: Tensor, words: Tensor, shares: Tensor, smoothing: float) -> Tensor:
    """The mean of each row of `table` under its target."""
    listed = (table.gather(1, words) * shares).sum(dim=1)
    return listed + smoothing * table.mean(dim=1) if smoothing else listed


def _entropy(probabilities: Tensor) -> Tensor:
    return -(probabilities * probabilities.clamp(min=1e-30).log_()).sum(dim=1).mean()


def word_losses(
    states: Tensor,
    output: OutputLayer,
    words: Tensor,
    *,
    temperature: float = 1.0,
    smoothing: float = 0.0,
    related: WordShares | None = None,
    boost: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Each token's cross-entropy, and the mean entropy in nats, which has no gradient. A token's target is
    its word, less the `smoothing` that all words share and what goes to its `related` words.
    `boost` is a part of each word's logit that the loss does not see."""
    bias = output.bias if boost is None else output.bias - boost
    words, shares = words[:, None], torch.full((len(words), 1), 1.0 - smoothing, device=words.device)
    if related is not None:
        words = torch.cat([words, related.words], dim=1)
        shares = torch.cat([shares - related.shares.sum(dim=1, keepdim=True), related.shares], dim=1)
    # The states are far fewer numbers than the logits, so the temperature divides them.
    table = F.linear(states / temperature, output.weight, bias / temperature).float().log_softmax(dim=1)
    return -_expected(table, words, shares, smoothing), _entropy(table.detach()[::_ENTROPY_STRIDE].exp())
