"""The output layer and its cross-entropy loss. A target's probability may be spread over several words."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.text.pieces import Pieces

_ENTROPY_STRIDE = 8
"""The entropy is only logged, so every eighth token is enough."""


def _logits(states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Compute the logits in the weights' own precision, even under autocast. A pretrained decoder's logits
    can lie near −80, where bfloat16's steps are 0.5, so its best words would tie."""
    device = states.device.type
    if not torch.amp.is_autocast_available(device) or not torch.is_autocast_enabled(device):
        return F.linear(states, weight, bias)
    with torch.autocast(device, enabled=False):
        return F.linear(states.to(weight.dtype), weight, bias)


class UntiedOutput(nn.Linear):
    """An output layer with weights of its own."""

    def forward(self, input: Tensor) -> Tensor:
        return _logits(input, self.weight, self.bias)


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
        """Start the bias at each word's log count, so that the embeddings need not learn word frequencies."""
        logits = counts[: self.out_features].log1p()
        self.bias.copy_(logits - logits.mean())

    def forward(self, states: Tensor) -> Tensor:
        return _logits(states, self.weight, self.bias)


OutputLayer = UntiedOutput | TiedOutput


class WordShares(NamedTuple):
    """Parts of a probability, and the words that get them, along the last axis."""

    words: Tensor
    shares: Tensor


def on_first_pieces(related: WordShares, captions: Tensor, pieces: Pieces, width: int) -> WordShares:
    """Convert `related` from words to subword pieces. Each related word is replaced by its first piece, and
    moves to the position at which the caption's own word begins. The first `width` positions are kept."""
    first_pieces = captions.new_tensor([spelling[0] for spelling in pieces.spellings])
    # Words that begin past `width` all go to one further place, which is then cut off.
    starts = captions.new_tensor(pieces.places(captions.cpu().numpy())).clamp(max=width)
    shape = (*captions.shape[:-1], width + 1, related.words.shape[-1])

    def at_starts(by_word: Tensor) -> Tensor:
        by_token = by_word.new_zeros(shape).scatter_(-2, starts[..., None].expand_as(by_word), by_word)
        return by_token[..., :width, :]

    return WordShares(at_starts(first_pieces[related.words]), at_starts(related.shares))


def _expected(log_probabilities: Tensor, targets: WordShares, smoothing: float) -> Tensor:
    """Each row's expected log-probability under its target distribution. That distribution has the shares in
    `targets`, plus `smoothing` spread evenly over all words."""
    listed = (log_probabilities.gather(1, targets.words) * targets.shares).sum(dim=1)
    if not smoothing:
        return listed
    return listed + smoothing * log_probabilities.mean(dim=1)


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
    targets = WordShares(words[:, None], torch.full((len(words), 1), 1.0 - smoothing, device=words.device))
    if related is not None:
        own_shares = targets.shares - related.shares.sum(dim=1, keepdim=True)
        targets = WordShares(
            torch.cat([targets.words, related.words], dim=1), torch.cat([own_shares, related.shares], dim=1)
        )
    bias = output.bias if boost is None else output.bias - boost
    # Dividing the states and the bias by the temperature is cheaper than dividing the far larger logits.
    logits = _logits(states.to(bias.dtype) / temperature, output.weight, bias / temperature)
    log_probabilities = logits.float().log_softmax(dim=1)
    entropy = _entropy(log_probabilities.detach()[::_ENTROPY_STRIDE].exp())
    return -_expected(log_probabilities, targets, smoothing), entropy
