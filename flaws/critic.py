"""Trains the flaw critic: first which words fit where, from human captions, and then real flaws."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrize

from divcap.files.atomic import write_bytes
from divcap.messages import tell
from divcap.models.flaw_critic import FlawCritic
from divcap.models.generator import trim
from divcap.text.vocabulary import EOS, Vocabulary
from divcap.text.words import stem

_MAX_TOKENS = 24


class _SharedParts(nn.Module):
    """Adds to a word's embedding those of its stem and its ending, so that rare words learn from others."""

    def __init__(self, words: Sequence[str], width: int) -> None:
        super().__init__()
        parts = [[stem(word), "-" + word[len(stem(word)) :][-3:]] for word in words]
        names, places = np.unique(parts, return_inverse=True)
        self.places, self.parts = torch.from_numpy(places), nn.Parameter(torch.zeros(len(names), width))

    def forward(self, own: Tensor) -> Tensor:
        return own + F.embedding_bag(self.places, self.parts, mode="sum")


def _fit_loss(critic: FlawCritic, captions: Tensor) -> Tensor:
    """Tells each word from the batch's others. Keeping the normaliser near 1 makes a word's bare score its
    mutual information with the context, so the critic needs no softmax, and rare words are not odd."""
    _, states, real = critic.read(captions)
    words, targets, counts = captions[real].unique(return_inverse=True, return_counts=True)
    losses = []
    for expect, each in zip(critic.expecters, states, strict=True):
        scores = (
            expect(critic.dropout(each[real])) @ critic.embedding(words).T + (counts / counts.sum()).log()
        )
        normalisers = scores.logsumexp(dim=1)
        losses.append((normalisers - scores.gather(1, targets[:, None])[:, 0] + 0.1 * normalisers**2).mean())
    return torch.stack(losses).mean()


def _batches(captions: Tensor, size: int, epochs: int) -> Iterator[Tensor]:
    """Of about one length each, which saves the padding's time."""
    for _ in range(epochs):
        batches = ((captions != EOS).sum(dim=1) + 3 * torch.rand(len(captions))).argsort().split(size)
        yield from (batches[place] for place in torch.randperm(len(batches)))


def _train(
    critic: FlawCritic, loss_of: Callable[[Tensor], Tensor], batches: list[Tensor], rate: float
) -> None:
    optimizer = torch.optim.AdamW(critic.parameters(), rate, weight_decay=0.05, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, len(batches), pct_start=0.05)
    for step, batch in enumerate(batches):
        with parametrize.cached():
            loss = loss_of(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(critic.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        rates.step()
        if step % 500 == 0:
            tell(f"step {step:,} of {len(batches):,}: loss {loss.item():.3f}")


def _encode(critic: FlawCritic, captions: Sequence[str]) -> Tensor:
    return torch.from_numpy(critic.vocabulary.encode(captions, _MAX_TOKENS))


def pretrained(human: Sequence[str], epochs: int = 4) -> FlawCritic:
    torch.manual_seed(0)
    critic = FlawCritic(Vocabulary.from_captions(human, min_count=3).words, dropout=0.1)
    shared = _SharedParts(critic.vocabulary.tokens, critic.embedding.embedding_dim)
    parametrize.register_parametrization(critic.embedding, "weight", shared)
    tokens = _encode(critic, human)
    _train(
        critic, lambda rows: _fit_loss(critic, trim(tokens[rows])), list(_batches(tokens, 128, epochs)), 8e-3
    )
    return critic


def teach_flaws(
    critic: FlawCritic, captions: Sequence[str], flawed: np.ndarray, human: Sequence[str], epochs: int = 4
) -> None:
    """It keeps reading human captions meanwhile, or it would forget the words that the labels lack."""
    torch.manual_seed(0)
    tokens, labels = _encode(critic, captions), torch.from_numpy(flawed).float()
    others, critic.dropout.p = _encode(critic, human), 0.2

    def loss_of(rows: Tensor) -> Tensor:
        verdict = F.binary_cross_entropy_with_logits(critic(trim(tokens[rows])), labels[rows])
        return verdict + 0.3 * _fit_loss(critic, trim(others[torch.randint(len(others), (32,))]))

    _train(critic.train(), loss_of, list(_batches(tokens, 64, epochs)), 3e-3)
    critic.eval()


def save_critic(critic: FlawCritic, path: Path) -> None:
    parametrize.remove_parametrizations(critic.embedding, "weight")
    halves = {key: value.half() for key, value in critic.state_dict().items()}
    write_bytes(path, safetensors.torch.save(halves, {"words": json.dumps(critic.vocabulary.words)}))
