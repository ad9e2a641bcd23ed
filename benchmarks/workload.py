"""Generated clips and captions, and a seeded model fitted until its captions are as long as people's."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.errors import DivcapError
from divcap.models.caption_model import CaptionModel
from divcap.models.generator import trim
from divcap.models.interfaces import Memory
from divcap.rewards.interfaces import EncodedBatch, RewardContext
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import EOS, Vocabulary

REFERENCES = 5
BEAM_SIZE = 5
LABEL_SMOOTHING = 0.1
_TOPIC_LENGTHS = np.arange(8, 15)
"""Each clip has one of seven topics, and these are the usual lengths of their captions, in words."""
_MOST_TOKENS = 21


@dataclass(frozen=True)
class WorkloadSize:
    """The defaults are the paper's and Clotho's."""

    words: int = 4365
    """With <sos> and <eos>, these make the paper's vocabulary of 4,367."""
    training_clips: int = 3839
    scored_clips: int = 1045
    batch: int = 32
    beam_clips: int = 64
    frames: int = 161
    encoder_width: int = 64
    clip_seconds: float = 22.5
    width: int = 128
    feed_forward: int = 2048
    max_tokens: int = 30
    pieces: int = 50_257
    language_width: int = 768
    """This and `pieces` are distilgpt2's."""
    fit_steps: int = 200
    stage_clips: int = 256
    stage_steps: int = 24
    """Each stage that Lightning runs takes so many steps, on a data set of `stage_clips`."""


PAPER_SIZE = WorkloadSize()


def generate_captions(topics: np.ndarray, words: int, seed: int) -> np.ndarray:
    """(clips, 5, tokens), of 8 to 20 words. A topic has a sentence and a usual length; each caption
    swaps half of its words for others, drawn by Zipf's law."""
    zipf = 1 / np.arange(1, words + 1)
    zipf /= zipf.sum()
    sentences = np.random.default_rng(0).choice(words, (len(_TOPIC_LENGTHS), _MOST_TOKENS), p=zipf)
    rng = np.random.default_rng([1, seed])
    shape = (len(topics), REFERENCES, _MOST_TOKENS)
    is_kept = rng.random(shape) < 0.5
    other_words = rng.choice(words, shape, p=zipf)
    tokens = 1 + np.where(is_kept, sentences[topics, None], other_words)  # Token 0 is <eos>.
    extra_words = rng.choice([-1, 0, 1, 2, 4, 6], shape[:2], p=[0.2, 0.5, 0.15, 0.08, 0.05, 0.02])
    lengths = np.maximum(_TOPIC_LENGTHS[topics, None] + extra_words, 8)
    return np.where(np.arange(_MOST_TOKENS) < lengths[..., None], tokens, EOS)


@dataclass(frozen=True)
class Workload:
    size: WorkloadSize
    model: CaptionModel
    """CNN10 (random) and the Transformer (fitted), in eval mode. Copy it before training it."""
    topics: np.ndarray
    """(clips,)"""
    references: np.ndarray
    """(clips, 5, tokens)"""
    device: torch.device

    def batch(self, clips: int, *, first: int = 0, frames: int | None = None) -> EncodedBatch:
        """Consecutive clips. A frame is its topic's vector plus noise."""
        ids = (first + np.arange(clips)) % len(self.topics)
        if frames is None:
            frames = self.size.frames
        width = self.model.encoder.width
        rng = torch.Generator().manual_seed(0)
        topic_vectors = torch.randn(len(_TOPIC_LENGTHS), 1, width, generator=rng)
        noise = torch.randn(clips, frames, width, generator=rng.manual_seed(1 + first))
        return EncodedBatch(
            (topic_vectors[self.topics[ids]] + noise).to(self.device),
            torch.zeros(clips, frames, dtype=torch.bool, device=self.device),
            trim(torch.from_numpy(self.references[ids])).to(self.device),
            torch.tensor(ids, device=self.device),
        )

    def draws(self, clips: int) -> tuple[Tensor, Tensor]:
        """For each clip: the generator's noise z at σ=1, and the uniform numbers that sample a caption."""
        rng = torch.Generator().manual_seed(0)
        noise = self.model.generator.draw_noise(clips, 1, per_step=False, rng=rng)
        uniforms = torch.rand(clips, 1, self.size.max_tokens, generator=rng)
        return noise.to(self.device), uniforms.to(self.device)

    def memory(self, clips: int) -> Memory:
        batch = self.batch(clips)
        return self.model.generator.join(batch.frames, batch.padding, self.draws(clips)[0])

    def reward_context(self) -> RewardContext:
        clips = np.arange(len(self.references)).repeat(REFERENCES)
        return RewardContext(self.model, None, self.references.reshape(len(clips), -1), clips)

    def texts(self, captions: np.ndarray) -> list[list[str]]:
        return [[self.model.vocabulary.decode(row) for row in clip] for clip in captions.tolist()]


def _fit(workload: Workload) -> None:
    """Train the generator. Without dropout and on two frames a clip, it learns as much and more quickly."""
    generator = workload.model.generator
    size = workload.size
    optimizer = torch.optim.AdamW(generator.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, total_steps=size.fit_steps)
    noise, _ = workload.draws(size.batch)
    for step in range(size.fit_steps):
        batch = workload.batch(size.batch, first=step * size.batch, frames=2)
        memory = generator.join(batch.frames, batch.padding, noise)
        loss, tokens = generator.cross_entropy(batch.captions[:, step % REFERENCES, None], memory, 0.0)
        (loss / tokens).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def fitted_workload(device: str | torch.device = "cpu", size: WorkloadSize = PAPER_SIZE) -> Workload:
    torch.manual_seed(0)
    topics = np.random.default_rng(0).integers(len(_TOPIC_LENGTHS), size=size.training_clips)
    references = generate_captions(topics, size.words, seed=0)
    clips = np.arange(len(topics)).repeat(REFERENCES)
    model = CaptionModel(
        Vocabulary([f"w{index}" for index in range(size.words)]),
        DocumentFrequencies.of(references.reshape(len(clips), -1), clips),
        encoder={"name": "cnn10", "width": size.encoder_width},
        decoder={"name": "transformer", "width": size.width, "feed_forward": size.feed_forward},
        max_tokens=size.max_tokens,
    )
    workload = Workload(size, model.to(device).eval(), topics, references, torch.device(device))
    if size.fit_steps:
        _fit(workload)
    return workload


@torch.no_grad()
def checked_lengths(workload: Workload) -> dict[str, float]:
    """Mean words in the captions that are timed. Shorter ones than Clotho's would flatter divcap."""
    generator = workload.model.generator
    size = workload.size
    _, uniforms = workload.draws(size.batch)
    sampled, greedy = rollout.sample_and_greedy(generator, workload.memory(size.batch), uniforms)
    beams, _ = beam_search(generator, workload.memory(size.beam_clips), BEAM_SIZE)
    lengths = {}
    for name, captions in {"sampled": sampled, "greedy": greedy, "beam": beams}.items():
        lengths[name] = float((captions != EOS).sum(dim=-1).float().mean())
    if not all(10 <= length <= 13 for length in lengths.values()):
        raise DivcapError(
            f"the fitted model's captions must average 10 to 13 words, and they average {lengths}"
        )
    return lengths
