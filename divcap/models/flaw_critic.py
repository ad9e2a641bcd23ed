"""A classifier that finds flawed captions. It reads whole words, so it serves any English generator."""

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
"""Stored models choose their captions with these weights, so the file must never change. Better weights need
a new file and a new option."""
FLAWED = 0.5
"""A caption is refused if its chance of a flaw is at least this."""
_REPETITION_SCALE = 4.0
"""Scales the two features from `_repetition` to about the size of the other features."""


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
        # Reads each caption from its end token back to its first word, and leaves the padding where it is.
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
        # How well each word fits what the words before it, and those after it, lead the critic to expect.
        fits = [expect(state) * words for expect, state in zip(self.expecters, states, strict=True)]
        repeats_stem, likeness = self._repetition(captions, words)
        summaries = [fit.sum(dim=-1) for fit in fits]
        summaries += [_REPETITION_SCALE * repeats_stem.float(), _REPETITION_SCALE * likeness]
        details = self.dropout(torch.cat([*states, *fits, words], dim=-1))
        features = torch.cat([details, torch.stack(summaries, dim=-1)], dim=-1)

        suspicions = self.suspicion(features).relu().masked_fill(~real[..., None], 0)
        pooled = torch.cat([suspicions.amax(dim=1), suspicions.sum(dim=1) / 4], dim=1)
        return self.verdict(pooled).squeeze(1)

    def _repetition(self, captions: Tensor, words: Tensor) -> tuple[Tensor, Tensor]:
        """Two features of each content word: whether an earlier content word has the same stem, and the
        highest cosine between its embedding and an earlier content word's."""
        stems = self.stems[captions]
        is_content = stems != 0
        earlier_pairs = (is_content[:, :, None] & is_content[:, None]).tril(-1)
        repeats_stem = (earlier_pairs & (stems[:, :, None] == stems[:, None])).any(dim=2)
        units = F.normalize(words, dim=-1)
        likeness = (units @ units.mT).masked_fill(~earlier_pairs, 0).amax(dim=2)
        return repeats_stem, likeness


def load_critic(path: Path) -> FlawCritic:
    # Building the network draws random initial weights, which must not advance the caller's random state.
    with safe_open(path, "pt") as stored, torch.random.fork_rng([]), torch.inference_mode(False):
        critic = FlawCritic(json.loads(stored.metadata()["words"]))
        critic.load_state_dict({key: stored.get_tensor(key) for key in stored.keys()})  # noqa: SIM118
    return critic.eval().requires_grad_(False)


@cache
def shipped_critic() -> FlawCritic:
    return load_critic(WEIGHTS)


@lru_cache(maxsize=8)
def _translation(vocabulary: Vocabulary) -> np.ndarray | None:
    """The critic's id for each of a generator's tokens. None if the generator writes another language."""
    known = shipped_critic().vocabulary
    commonest = vocabulary.words[:100]
    known_count = sum(word in known.ids for word in commonest)
    if known_count < len(commonest) / 2:
        tell("divcap: the flaw critic knows too few of this model's words, so it finds no flaws")
        return None
    word_ids = [known.ids.get(word, known.unknown) for word in vocabulary.tokens[1:]]
    return np.array([EOS, *word_ids])


def flaw_chances(tokens: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Each caption's chance of being flawed: (..., tokens) -> (...). The critic always runs on the CPU in
    single precision, so that the same captions are selected on every device."""
    translation = _translation(vocabulary)
    if translation is None:
        return np.zeros(tokens.shape[:-1])
    distinct, places = np.unique(tokens.reshape(-1, tokens.shape[-1]), axis=0, return_inverse=True)
    captions = np.pad(translation[distinct], ((0, 0), (0, 1)))  # So that even the longest has an end token.
    most_words = (captions != EOS).sum(axis=1).max()
    critic = shipped_critic()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        chances = critic(torch.from_numpy(captions[:, : most_words + 1])).sigmoid()
    return chances.double().numpy()[places].reshape(tokens.shape[:-1])
