"""Trains the flaw critic: first which words fit where, from human captions, and then real flaws."""

import json
from collections.abc import Callable, Sequence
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
        stems_and_endings = [[stem(word), _ending(word)] for word in words]
        names, places = np.unique(stems_and_endings, return_inverse=True)
        self.places = torch.from_numpy(places)
        self.parts = nn.Parameter(torch.zeros(len(names), width))

    def forward(self, word_embeddings: Tensor) -> Tensor:
        return word_embeddings + F.embedding_bag(self.places, self.parts, mode="sum")


def _ending(word: str) -> str:
    """Such as "-ing". The hyphen keeps it apart from the stems."""
    after_stem = word[len(stem(word)) :]
    return "-" + after_stem[-3:]


def _word_prediction_loss(critic: FlawCritic, captions: Tensor) -> Tensor:
    """A self-normalised softmax loss for predicting each word from its context, among the batch's words.

    The words' log frequencies are added to the scores, and the normaliser is kept near 1. A word's own score
    is then its mutual information with the context: the critic needs no softmax, and rare words are not odd.
    """
    _, states, is_word = critic.read(captions)
    words, targets, counts = captions[is_word].unique(return_inverse=True, return_counts=True)
    log_frequencies = (counts / counts.sum()).log()
    losses = []
    for expect, context_states in zip(critic.expecters, states, strict=True):
        expected = expect(critic.dropout(context_states[is_word]))
        scores = expected @ critic.embedding(words).T + log_frequencies
        log_normalisers = scores.logsumexp(dim=1)
        cross_entropy = log_normalisers - scores.gather(1, targets[:, None])[:, 0]
        losses.append((cross_entropy + 0.1 * log_normalisers**2).mean())
    return torch.stack(losses).mean()


def _batches(captions: Tensor, size: int, epochs: int) -> list[Tensor]:
    """The rows of each batch. They are of about one length, so that little time goes into padding."""
    lengths = (captions != EOS).sum(dim=1)
    shuffled = []
    for _ in range(epochs):
        jittered_lengths = lengths + 3 * torch.rand(len(captions))
        batches = jittered_lengths.argsort().split(size)
        shuffled += [batches[place] for place in torch.randperm(len(batches))]
    return shuffled


def _train(
    critic: FlawCritic, loss_of: Callable[[Tensor], Tensor], batches: list[Tensor], rate: float
) -> None:
    optimizer = torch.optim.AdamW(critic.parameters(), rate, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, len(batches), pct_start=0.05)
    for step, batch in enumerate(batches):
        with parametrize.cached():
            loss = loss_of(batch)
        loss.backward()
        nn.utils.clip_grad_norm_(critic.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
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

    def loss_of(rows: Tensor) -> Tensor:
        return _word_prediction_loss(critic, trim(tokens[rows]))

    _train(critic, loss_of, _batches(tokens, 128, epochs), rate=8e-3)
    return critic


def teach_flaws(
    critic: FlawCritic, captions: Sequence[str], flawed: np.ndarray, human: Sequence[str], epochs: int = 4
) -> None:
    """The critic goes on predicting human captions too, or it would forget the words that the labels lack."""
    torch.manual_seed(0)
    tokens = _encode(critic, captions)
    labels = torch.from_numpy(flawed).float()
    human_tokens = _encode(critic, human)
    critic.dropout.p = 0.2

    def loss_of(rows: Tensor) -> Tensor:
        flaw_loss = F.binary_cross_entropy_with_logits(critic(trim(tokens[rows])), labels[rows])
        human_rows = torch.randint(len(human_tokens), (32,))
        return flaw_loss + 0.3 * _word_prediction_loss(critic, trim(human_tokens[human_rows]))

    _train(critic.train(), loss_of, _batches(tokens, 64, epochs), rate=3e-3)
    critic.eval()


def save_critic(critic: FlawCritic, path: Path) -> None:
    parametrize.remove_parametrizations(critic.embedding, "weight")
    half_precision = {key: value.half() for key, value in critic.state_dict().items()}
    write_bytes(path, safetensors.torch.save(half_precision, {"words": json.dumps(critic.vocabulary.words)}))
