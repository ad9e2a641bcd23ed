"""From frames to a clip's captions, by any method. No caption depends on the rest of the batch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.decoding.choosing import Listening, choose_sets
from divcap.decoding.noise import around_modes
from divcap.decoding.selection import consensus
from divcap.decoding.steering import Steering
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import DecodingOptions
from divcap.models.generator import Generator, real_tokens
from divcap.models.interfaces import Cue, Memory
from divcap.seeding import derive_seed
from divcap.text.flaws import broken_captions

_ROWS_AT_ONCE = {"cpu": 640, "cuda": 16_384}
"""On a CPU, more rows only push the logits out of the cache."""


def _rng(*parts: int | str) -> torch.Generator:
    return torch.Generator().manual_seed(derive_seed(*parts))


def _noise(
    generator: Generator, slots: int, digests: Sequence[str], options: DecodingOptions, seed: int
) -> Tensor:
    """(clips, slots, steps, width). A slot's z is the same however many slots there are."""
    per_step = options.noise_per_step
    if options.sigma == 0:
        return torch.zeros(len(digests), slots, 1, generator.noise_width)
    if options.noise_per_clip:
        shape = (slots, generator.max_tokens if per_step else 1, generator.noise_width)
        streams = (np.random.default_rng(derive_seed(seed, "z", digest)) for digest in digests)
        draws = torch.from_numpy(np.stack([each.standard_normal(shape, np.float32) for each in streams]))
    else:
        shared = [
            generator.draw_noise(1, 1, per_step=per_step, rng=_rng(seed, "z", slot)) for slot in range(slots)
        ]
        draws = torch.cat(shared, dim=1).expand(len(digests), -1, -1, -1)
    return options.sigma * around_modes(draws, options.noise_modes)


def _best_first(captions: Tensor, scores: Tensor) -> Tensor:
    order = scores.argsort(dim=1, descending=True, stable=True)
    return captions.take_along_dim(order[..., None], dim=1)


def _ordered(model: CaptionModel, captions: Tensor, per_token: Tensor, options: DecodingOptions) -> Tensor:
    """Likelihoods under different z favour repetition, so they only break ties in agreement."""
    captions = _best_first(captions, per_token)
    if options.order == "likelihood" or captions.shape[1] == 1:
        return captions
    sets = captions.cpu().numpy()
    agreement = np.stack([consensus(each, model.frequencies) for each in sets])
    merit = agreement - 100 * broken_captions(sets, model.vocabulary)
    return _best_first(captions, torch.from_numpy(merit).float().to(captions.device))


def _search(
    model: CaptionModel, memory: Memory, beams: int, options: DecodingOptions
) -> tuple[Tensor, Tensor]:
    relatives = boost = None
    if options.distinct:
        relatives = torch.from_numpy(model.vocabulary.relatives).to(memory.frames.device)
    if options.rarity_boost:
        rarity = model.frequencies.rarity(np.arange(model.vocabulary.output_size))
        boost = torch.from_numpy(options.rarity_boost * rarity).float().to(memory.frames.device)
    return beam_search(
        model.generator, memory, beams, block_repeats=options.block_repeats, relatives=relatives, boost=boost
    )


def _first_new(searches: Tensor) -> Tensor:
    """(clips, draws, beams, tokens) -> (clips, draws, 1): each search's best beam that no earlier search of
    its clip gave, or its best if they gave them all."""
    chosen = []
    for clip in searches.tolist():
        given: set[tuple[int, ...]] = set()
        for beams in clip:
            chosen.append(next((rank for rank, each in enumerate(beams) if tuple(each) not in given), 0))
            given.add(tuple(beams[chosen[-1]]))
    return torch.tensor(chosen, device=searches.device).view(*searches.shape[:2], 1)


def _generate(
    model: CaptionModel,
    frames: Tensor,
    padding: Tensor,
    digests: Sequence[str],
    noise: Tensor,
    options: DecodingOptions,
    seed: int,
    cues: Sequence[Sequence[Cue]] | None,
) -> Tensor:
    generator = model.generator
    memory = generator.join(frames, padding, noise)

    def uniforms(clips: slice, *attempt: int) -> Tensor:
        streams = (_rng(seed, "words", digest, *attempt) for digest in digests[clips])
        return torch.stack(
            [torch.rand(noise.shape[1], generator.max_tokens, generator=each) for each in streams]
        )

    match options.method:
        case "beam":
            return _search(model, memory, max(options.beam_size, options.captions), options)[0][
                :, 0, : options.captions
            ]
        case "noise":
            captions, scores = _search(model, memory, options.beam_size, options)
            beams = (
                _first_new(captions) if options.skip_duplicates else torch.zeros_like(captions[..., :1, 0])
            )
            chosen = captions.take_along_dim(beams[..., None], dim=2)[:, :, 0]
            return _ordered(model, chosen, scores.gather(2, beams)[:, :, 0], options)
        case "select":
            steered = options.steering or options.heard_weight
            steering = Steering.of(cues, model.vocabulary, frames.device) if cues and steered else None
            return choose_sets(model, Listening(frames, memory, steering), uniforms, options)
        case "greedy":
            captions = rollout.greedy(generator, memory)
        case "sample":
            rules: dict[str, Any] = {key: getattr(options, key) for key in ("temperature", "top_k", "top_p")}
            captions = rollout.sample(generator, memory, uniforms(slice(None)), **rules)
        case "diverse_beam":
            captions = rollout.diverse_beams(generator, memory, options.beam_penalty)
    per_token = generator.likelihood(captions, memory).log_probability / real_tokens(captions).sum(dim=-1)
    return _ordered(model, captions, per_token, options)


@torch.no_grad()
def generate(
    model: CaptionModel,
    frames: Tensor,
    padding: Tensor,
    digests: Sequence[str],
    options: DecodingOptions,
    seed: int,
    cues: Sequence[Sequence[Cue]] | None = None,
) -> list[list[str]]:
    """Each clip's captions, best first. `digests` identify the clips' content, and seed z and the samples."""
    wanted = options.captions
    options = replace(options, captions=max(wanted, options.set_size))
    slots = {"beam": 1, "select": max(options.candidates, 2 * options.captions)}.get(
        options.method, options.captions
    )
    rows = slots * (options.beam_size if options.method in ("beam", "noise") else 1)
    step = max(1, _ROWS_AT_ONCE.get(frames.device.type, 2048) // rows)
    captions = []
    for start in range(0, len(frames), step):
        part = slice(start, start + step)
        noise = _noise(model.generator, slots, digests[part], options, seed)
        tokens = _generate(
            model, frames[part], padding[part], digests[part], noise, options, seed, cues and cues[part]
        )
        captions += [
            [model.vocabulary.decode(caption) for caption in clip] for clip in tokens[:, :wanted].tolist()
        ]
    return captions
