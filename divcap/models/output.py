"""The layer from the decoder's states to a logit for each word."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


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
