"""The decoding methods. Each gives (clips, captions, tokens), best first, whatever else is in the batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.decoding.choosing import select
from divcap.decoding.clips import Clips
from divcap.decoding.guessing import with_guesses
from divcap.decoding.selection import consensus
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import Beam, Decoding, DiverseBeam, Greedy, Noise, Ranking, Sample, Select
from divcap.models.generator import real_tokens
from divcap.models.interfaces import Evidence, Memory
from divcap.text.flaws import broken_captions

_ROWS_AT_ONCE = {"cpu": 640, "cuda": 16_384}
"""On a CPU, more rows only push the logits out of the cache."""


def beam(clips: Clips, memory: Memory, options: Beam) -> Tensor:
    """The best beams of one search."""
    beams = max(options.beam_size, options.captions)
    return beam_search(clips.model.generator, memory, beams, clips.filters(options))[0][:, 0]


def noise(clips: Clips, memory: Memory, options: Noise) -> Tensor:
    """A beam search for each draw of z."""
    captions, scores = beam_search(clips.model.generator, memory, options.beam_size, clips.filters(options))
    beams = _first_new(captions) if options.skip_duplicates else torch.zeros_like(captions[..., :1, 0])
    chosen = captions.take_along_dim(beams[..., None], dim=2)[:, :, 0]
    return _ranked(clips.model, memory, chosen, options, scores.gather(2, beams)[:, :, 0])


def greedy(clips: Clips, memory: Memory, options: Greedy) -> Tensor:
    """A greedy search for each draw of z."""
    captions = rollout.greedy(clips.model.generator, memory, clips.filters(options))
    return _ranked(clips.model, memory, captions, options)


def sample(clips: Clips, memory: Memory, options: Sample) -> Tensor:
    draw = partial(rollout.sample, temperature=options.temperature, top_k=options.top_k, top_p=options.top_p)
    captions = draw(clips.model.generator, memory, clips.uniforms(options.draws), clips.filters(options))
    return _ranked(clips.model, memory, captions, options)


def diverse_beam(clips: Clips, memory: Memory, options: DiverseBeam) -> Tensor:
    filters = clips.filters(options)
    captions = rollout.diverse_beams(clips.model.generator, memory, options.beam_penalty, filters)
    return _ranked(clips.model, memory, captions, options)


_METHODS: dict[str, Callable[[Clips, Memory, Any], Tensor]] = {
    each.__name__: each for each in (beam, noise, greedy, sample, diverse_beam, select)
}


@torch.no_grad()
def generate(
    model: CaptionModel,
    frames: Tensor,
    padding: Tensor,
    digests: Sequence[str],
    options: Decoding,
    seed: int,
    evidence: Sequence[Evidence] | None = None,
    styles: Sequence[int] | None = None,
) -> list[list[str]]:
    """Each clip's captions, best first. `digests` identify the clips' content, and seed z and the samples."""
    clips, wanted = Clips(model, frames, padding, digests, evidence, seed), options.captions
    if focused := [each.focused for each in evidence or () if each.focused is not None]:
        clips = clips.described_by(focused, styles)
    options = replace(options, captions=max(wanted, options.set_size))
    rows = options.draws * getattr(options, "beam_size", 1)
    step = max(1, _ROWS_AT_ONCE.get(frames.device.type, 2048) // rows)
    captions = []
    for start in range(0, len(frames), step):
        part = clips[start : start + step]
        tokens = _METHODS[options.method](part, part.memory(options), options)
        captions += [
            list(map(model.generator.tokenizer.decode, clip)) for clip in tokens[:, :wanted].tolist()
        ]
    guesses = min(options.most_guesses, wanted - 1) if isinstance(options, Select) else 0
    return with_guesses(clips, captions, styles, guesses) if evidence and guesses else captions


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


def _ranked(
    model: CaptionModel, memory: Memory, captions: Tensor, options: Ranking, per_word: Tensor | None = None
) -> Tensor:
    """Likelihoods under different z favour repetition, so by default they only break ties in agreement."""
    if per_word is None:
        totals = model.generator.token_likelihood(captions, memory).log_probability
        per_word = totals / real_tokens(model.generator.words(captions)).sum(dim=-1)
    captions = _best_first(captions, per_word)
    if options.order == "likelihood" or captions.shape[1] == 1:
        return captions
    sets = model.generator.words(captions).cpu().numpy()
    agreement = np.stack([consensus(each, model.frequencies) for each in sets])
    merit = agreement - 100 * broken_captions(sets, model.vocabulary)
    return _best_first(captions, torch.from_numpy(merit).float().to(captions.device))


def _best_first(captions: Tensor, scores: Tensor) -> Tensor:
    order = scores.argsort(dim=1, descending=True, stable=True)
    return captions.take_along_dim(order[..., None], dim=1)
