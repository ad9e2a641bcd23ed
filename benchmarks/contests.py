"""Each piece of work, set up twice on the same weights and input: divcap's way and the baseline's."""

import math
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import baseline
from benchmarks.language_model import language_models
from benchmarks.plain_models import PlainCnn, PlainGenerator
from benchmarks.workload import BEAM_SIZE, Workload, generate_captions
from divcap.audio.frontend import MELS
from divcap.decoding import beam, rollout
from divcap.decoding.recorded import RecordedRollouts
from divcap.errors import DivcapError
from divcap.metrics.scores import score_captions
from divcap.models.encoders.panns import Cnn10
from divcap.models.generator import Generator, join_captions
from divcap.rewards.interfaces import EncodedBatch
from divcap.rewards.language import CiderReward
from divcap.rewards.policy import policy_loss
from divcap.text.vocabulary import EOS

_LEARNING_RATE = 1e-7
"""The rate is so small that the timed updates leave the captions, and so their lengths, as they are."""


@dataclass(frozen=True)
class Contest:
    divcap: Callable[[], Any]
    baseline: Callable[[], Any]
    flops: float | None = None
    """The arithmetic in the baseline's convolutions."""
    with_adapter: Callable[[], Any] | None = None
    """divcap's side again, also running the two trained linear layers that end the encoder."""


def _after_encoder(workload: Workload, clips: int) -> tuple[Generator, EncodedBatch]:
    """A generator without its adapter, and a batch that has been through the adapter already.

    The authors' code counts the adapter's two linear layers as part of the encoder, so they are not timed.
    """
    generator = deepcopy(workload.model.generator)
    batch = workload.batch(clips)
    with torch.no_grad():
        batch = replace(batch, frames=generator.adapter(batch.frames))
    generator.adapter = nn.Sequential()
    return generator, batch


def _update(network: nn.Module, optimizer: torch.optim.Optimizer, loss: Tensor) -> dict[str, Tensor]:
    loss.backward()
    norm = nn.utils.clip_grad_norm_(network.parameters(), max_norm=2.0)
    optimizer.step()
    optimizer.zero_grad()
    return {"loss": loss.detach(), "gradient_norm": norm}


def scst_step(workload: Workload) -> Contest:
    clips = workload.size.batch
    generator, batch = _after_encoder(workload, clips)
    noise, uniforms = workload.draws(clips)
    plain = PlainGenerator(generator)
    plain_optimizer = torch.optim.Adam(plain.parameters(), _LEARNING_RATE)
    reward = CiderReward(workload.reward_context())
    references = [baseline.spell(captions) for captions in batch.captions]

    def stepper(generator: Generator, batch: EncodedBatch) -> Callable[[], dict[str, Tensor]]:
        optimizer = torch.optim.AdamW(generator.parameters(), _LEARNING_RATE, fused=True)
        roll_out = RecordedRollouts()

        def step() -> dict[str, Tensor]:
            memory = generator.join(batch.frames, batch.padding, noise)
            sampled, greedy = roll_out(generator, memory, uniforms)
            earned, expected = reward(batch, join_captions(sampled, greedy)).chunk(2, dim=1)
            loss = policy_loss(generator.likelihood(sampled, memory).log_probability, earned - expected)
            return _update(generator, optimizer, loss)

        return step

    def plain_step() -> dict[str, Tensor]:
        loss = baseline.scst_loss(plain, batch.frames, noise.flatten(1), uniforms[:, 0], references)
        return _update(plain, plain_optimizer, loss)

    with_adapter = stepper(deepcopy(workload.model.generator), workload.batch(clips))
    return Contest(stepper(generator, batch), plain_step, with_adapter=with_adapter)


def beam_search(workload: Workload) -> Contest:
    clips = workload.size.beam_clips
    generator, batch = _after_encoder(workload, clips)
    noise, _ = workload.draws(clips)
    plain = PlainGenerator(generator)

    @torch.no_grad()
    def search(generator: Generator, batch: EncodedBatch) -> list[list[str]]:
        memory = generator.join(batch.frames, batch.padding, noise)
        captions, _ = beam.beam_search(generator, memory, BEAM_SIZE)
        return workload.texts(captions[:, 0].cpu().numpy())

    def plain_search() -> list[list[str]]:
        clips = zip(batch.frames, noise.flatten(1), strict=True)
        found = [baseline.beam_search(plain, frames, z, BEAM_SIZE) for frames, z in clips]
        return [list(map(workload.model.vocabulary.decode, captions)) for captions in found]

    with_adapter = partial(search, workload.model.generator, workload.batch(clips))
    return Contest(partial(search, generator, batch), plain_search, with_adapter=with_adapter)


def batched_beam(workload: Workload) -> Contest:
    """divcap's side is that of `beam_search`."""
    clips = workload.size.beam_clips
    generator, batch = _after_encoder(workload, clips)
    noise, _ = workload.draws(clips)
    plain = PlainGenerator(generator)

    def plain_search() -> list[list[str]]:
        found = baseline.batched_beam_search(plain, batch.frames, noise.flatten(1), BEAM_SIZE)
        return [list(map(workload.model.vocabulary.decode, captions)) for captions in found]

    return Contest(beam_search(workload).divcap, plain_search)


def cached_decoding(workload: Workload) -> Contest:
    """Greedy captions from a pretrained decoder that reads five frames, against transformers' `generate`."""
    generator, theirs = language_models(workload)
    clips = workload.size.batch
    batch = workload.batch(clips)
    with torch.no_grad():
        memory = generator.join_without_noise(batch.frames[:, :5], batch.padding[:, :5], 1)
        start = theirs.get_input_embeddings().weight[EOS].expand(clips, 1, -1)
        prefix = torch.cat([memory.frames + memory.offsets[:, 0], start], dim=1)
    mask = prefix.new_ones(prefix.shape[:2], dtype=torch.long)
    steps = generator.max_tokens
    options = {"min_new_tokens": steps, "max_new_tokens": steps, "do_sample": False, "pad_token_id": EOS}
    return Contest(
        lambda: rollout.greedy(generator, memory)[:, 0],
        lambda: theirs.generate(inputs_embeds=prefix, attention_mask=mask, **options),
    )


def cider_reward(workload: Workload) -> Contest:
    """A sample and a greedy caption for each clip of a batch."""
    clips = workload.size.batch
    batch = workload.batch(clips)
    _, uniforms = workload.draws(clips)
    sampled, greedy = rollout.sample_and_greedy(workload.model.generator, workload.memory(clips), uniforms)
    captions = join_captions(sampled, greedy)
    reward = CiderReward(workload.reward_context())
    references = [baseline.spell(captions) for captions in batch.captions]
    return Contest(
        lambda: reward(batch, captions),
        lambda: torch.stack([baseline.cider_reward(each, references) for each in captions.unbind(1)], dim=1),
    )


def score_set(workload: Workload) -> Contest:
    clips = slice(workload.size.scored_clips)
    references = workload.texts(workload.references[clips])
    predictions = workload.texts(generate_captions(workload.topics[clips], workload.size.words, seed=1))
    return Contest(
        lambda: score_captions(predictions, references, only=("bleu", "cider_d", "mbleu")),
        lambda: baseline.score_set(predictions, references),
    )


def encoder(workload: Workload) -> Contest:
    """From log-mels to frames; the front end is the same on both sides."""
    network = deepcopy(workload.model.encoder)
    rng = torch.Generator().manual_seed(0)
    assert isinstance(network, Cnn10)
    samples = 0.1 * torch.randn(int(workload.size.clip_seconds * network.sample_rate), generator=rng)
    log_mels = network.prepare(samples).view(1, -1, MELS).to(workload.device)
    lengths = torch.tensor([log_mels.shape[1]], device=workload.device)
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        _calibrate(network, log_mels[:, :256])
        plain = PlainCnn(network)
        with FlopCounterMode(display=False) as counter:
            expected = plain(log_mels)
        error = float((network(log_mels, lengths)[0] - expected).abs().max())
    if math.isnan(error) or error > 1e-4:
        raise DivcapError(f"the encoder differs from plain CNN10 by {error:.1e}")
    return Contest(
        torch.no_grad()(lambda: network(log_mels, lengths)[0]),
        torch.no_grad()(lambda: plain(log_mels)),
        counter.get_total_flops(),
    )


def _calibrate(network: Cnn10, log_mels: Tensor) -> None:
    """Set the batch norms' statistics from this input. With fresh ones the signal fades layer by layer, and
    then any two networks' outputs would agree."""
    for norm in network.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0
    network.dropout = 0.0
    network.spec_augment = False
    network.train()(log_mels, torch.tensor([log_mels.shape[1]], device=log_mels.device))
    network.eval()


CONTESTS = {
    each.__name__: each
    for each in (scst_step, beam_search, batched_beam, cached_decoding, cider_reward, score_set, encoder)
}
TARGETS = {"beam_search": 30, "cached_decoding": 1, "cider_reward": 30, "score_set": 10, "encoder": 2}
"""The ratios to reach on two CPU cores."""
