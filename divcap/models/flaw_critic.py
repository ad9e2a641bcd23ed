"""A discriminator that has seen real flaws. It reads words, so it serves any English generator."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.messages import tell
from divcap.text.vocabulary import EOS, Vocabulary

WEIGHTS = Path(__file__).with_name("flaw_critic_1.safetensors")
"""Stored models select with these weights, so better ones need a new file and a new option."""
FLAWED = 0.5
"""From this chance of a flaw, a caption is refused."""


class FlawCritic(nn.Module):
    """A GRU in each direction says how well each word fits there, and a head looks for the worst place."""

    def __init__(
        self, words: Sequence[str], width: int = 96, memory: int = 160, dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.vocabulary = Vocabulary(words)
        self.embedding = nn.Embedding(len(self.vocabulary), width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.readers = nn.ModuleList(nn.GRU(width, memory, batch_first=True) for _ in range(2))
        self.expecters = nn.ModuleList(nn.Linear(memory, width) for _ in range(2))
        self.suspicion = nn.Linear(2 * memory + 3 * width + 4, 64)
        self.verdict = nn.Linear(2 * 64, 1)
        self.dropout = nn.Dropout(dropout)
        self.stems: Tensor
        self.register_buffer("stems", torch.from_numpy(self.vocabulary.stems), persistent=False)

    def read(self, captions: Tensor) -> tuple[Tensor, list[Tensor], Tensor]:
        """(captions, tokens) -> each token's embedding, the states before and after it, and which are real.
        The end token counts, and nothing comes after it."""
        places = torch.arange(captions.shape[1], device=captions.device)
        ends = (captions != EOS).sum(dim=1, keepdim=True).clamp(max=len(places) - 1)
        mirrored = torch.where(places <= ends, ends - places, places)[..., None]
        words = self.embedding(captions)

        def preceding(reader: nn.Module, inputs: Tensor) -> Tensor:
            return reader(F.pad(self.dropout(inputs[:, :-1]), (0, 0, 1, 0)))[0]

        before = preceding(self.readers[0], words)
        after = preceding(self.readers[1], words.take_along_dim(mirrored, 1)).take_along_dim(mirrored, 1)
        return words, [before, after], places <= ends

    def forward(self, captions: Tensor) -> Tensor:
        """The logit that each of (captions, tokens) is flawed."""
        words, states, real = self.read(captions)
        fits = [expect(each) * words for expect, each in zip(self.expecters, states, strict=True)]
        stems, units = self.stems[captions], F.normalize(words, dim=-1)
        content_pairs = ((stems[:, :, None] != 0) & (stems[:, None] != 0)).tril(-1)
        again = (content_pairs & (stems[:, :, None] == stems[:, None])).any(dim=2)
        alike = (units @ units.mT * content_pairs).amax(dim=2)
        signs = torch.stack([*(each.sum(dim=-1) for each in fits), 4.0 * again, 4.0 * alike], dim=-1)
        seen = torch.cat([self.dropout(torch.cat([*states, *fits, words], dim=-1)), signs], dim=-1)
        found = self.suspicion(seen).relu() * real[..., None]
        return self.verdict(torch.cat([found.amax(dim=1), found.sum(dim=1) / 4], dim=1)).squeeze(1)


@cache
def shipped_critic() -> FlawCritic:
    # Making the network must not move the random numbers of whoever asks first.
    with safe_open(WEIGHTS, "pt") as stored, torch.random.fork_rng([]), torch.inference_mode(False):
        critic = FlawCritic(json.loads(stored.metadata()["words"]))
        critic.load_state_dict({key: stored.get_tensor(key) for key in stored.keys()})  # noqa: SIM118
    return critic.eval().requires_grad_(False)


@lru_cache(maxsize=8)
def _translation(vocabulary: Vocabulary) -> np.ndarray | None:
    """The critic's id for each of a generator's tokens."""
    known, commonest = shipped_critic().vocabulary, vocabulary.words[:100]
    if 2 * sum(word in known.ids for word in commonest) < len(commonest):
        tell("divcap: the flaw critic knows too few of this model's words, so it finds no flaws")
        return None
    return np.array([EOS, *(known.ids.get(word, known.unknown) for word in vocabulary.tokens[1:])])


def flaw_chances(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """(..., tokens) -> (...). It runs on the CPU in single precision, so every device selects alike."""
    if (translation := _translation(vocabulary)) is None:
        return np.zeros(tokens.shape[:-1])
    rows, places = np.unique(tokens.reshape(-1, tokens.shape[-1]), axis=0, return_inverse=True)
    rows, critic = np.pad(translation[rows], ((0, 0), (0, 1))), shipped_critic()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        chances = critic(torch.from_numpy(rows[:, : (rows != EOS).sum(axis=1).max() + 1])).sigmoid()
    return chances.double().numpy()[places].reshape(tokens.shape[:-1])
