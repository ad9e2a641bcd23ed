"""`generate`, and the decoding methods that it chooses from.

Each method gives (clips, captions, tokens), the best caption first. A clip's captions never depend on the
other clips of its batch.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.beam import beam_search
from divcap.decoding.clips import ClipFrames, DecodingTask, Writer
from divcap.decoding.filtering import token_filters
from divcap.decoding.selection import consensus, select
from divcap.models.decoding_options import Beam, Decoding, DiverseBeam, Greedy, Noise, Sample, Searching
from divcap.models.generator import real_tokens
from divcap.models.interfaces import Memory
from divcap.text.flaws import broken_captions

_ROWS_AT_ONCE = {"cpu": 640, "cuda": 16_384}
"""On a CPU, more rows only push the logits out of the cache."""
_ROWS_ON_OTHER_DEVICES = 2048
_BROKEN_PENALTY = 100
"""More than any CIDEr-D, so that broken captions come last."""


@torch.no_grad()
def generate(model: Writer, clips: ClipFrames, options: Decoding, seed: int) -> list[list[str]]:
    """Each clip's captions, the best first."""
    wanted = options.captions
    options = replace(options, captions=max(wanted, options.set_size))
    method = _METHODS[options.method]
    step = _clips_at_once(options, clips.frames.device)
    sets = []
    for start in range(0, len(clips), step):
        task = DecodingTask(model, clips[start : start + step], seed)
        tokens = method(task, task.memory(options), options)
        for captions in tokens[:, :wanted].tolist():
            sets.append([model.generator.tokenizer.decode(caption) for caption in captions])
    return sets


def _clips_at_once(options: Decoding, device: torch.device) -> int:
    rows_for_a_clip = options.draws
    if isinstance(options, Searching):
        rows_for_a_clip *= options.beam_size
    return max(1, _ROWS_AT_ONCE.get(device.type, _ROWS_ON_OTHER_DEVICES) // rows_for_a_clip)


def beam(task: DecodingTask, memory: Memory, options: Beam) -> Tensor:
    """The best beams of one search."""
    beams = max(options.beam_size, options.captions)
    captions, _ = beam_search(task.model.generator, memory, beams, token_filters(task, options))
    return captions[:, 0]


def noise(task: DecodingTask, memory: Memory, options: Noise) -> Tensor:
    """A beam search for each draw of z."""
    filters = token_filters(task, options)
    captions, scores = beam_search(task.model.generator, memory, options.beam_size, filters)
    beams = _first_new(captions) if options.skip_duplicates else torch.zeros_like(captions[..., :1, 0])
    chosen = captions.take_along_dim(beams[..., None], dim=2)[:, :, 0]
    return _ranked(task.model, chosen, scores.gather(2, beams)[:, :, 0], options.order)


def greedy(task: DecodingTask, memory: Memory, options: Greedy) -> Tensor:
    """A greedy search for each draw of z."""
    captions = rollout.greedy(task.model.generator, memory, token_filters(task, options))
    return _ranked(task.model, captions, _likelihood_per_word(task.model, memory, captions), options.order)


def sample(task: DecodingTask, memory: Memory, options: Sample) -> Tensor:
    """A sample for each draw of z."""
    captions = rollout.sample(
        task.model.generator,
        memory,
        task.uniforms(options.draws),
        token_filters(task, options),
        temperature=options.temperature,
        top_k=options.top_k,
        top_p=options.top_p,
    )
    return _ranked(task.model, captions, _likelihood_per_word(task.model, memory, captions), options.order)


def diverse_beam(task: DecodingTask, memory: Memory, options: DiverseBeam) -> Tensor:
    """Greedy searches side by side, each of which avoids the words that the earlier ones choose."""
    filters = token_filters(task, options)
    captions = rollout.diverse_beams(task.model.generator, memory, options.beam_penalty, filters)
    return _ranked(task.model, captions, _likelihood_per_word(task.model, memory, captions), options.order)


_METHODS: dict[str, Callable[[DecodingTask, Memory, Any], Tensor]] = {
    "beam": beam,
    "noise": noise,
    "greedy": greedy,
    "sample": sample,
    "diverse_beam": diverse_beam,
    "select": select,
}


def _first_new(searches: Tensor) -> Tensor:
    chosen = []
    for clip in searches.tolist():
        given: set[tuple[int, ...]] = set()
        for beams in clip:
            chosen.append(next((rank for rank, each in enumerate(beams) if tuple(each) not in given), 0))
            given.add(tuple(beams[chosen[-1]]))
    return torch.tensor(chosen, device=searches.device).view(*searches.shape[:2], 1)


def _likelihood_per_word(model: Writer, memory: Memory, captions: Tensor) -> Tensor:
    totals = model.generator.token_likelihood(captions, memory).log_probability
    return totals / real_tokens(model.generator.words(captions)).sum(dim=-1)


def _ranked(model: Writer, captions: Tensor, likelihoods: Tensor, order: str) -> Tensor:
    """Likelihoods under different z favour repetition, so by default they only break ties in agreement."""
    captions = _best_first(captions, likelihoods)
    if order == "likelihood" or captions.shape[1] == 1:
        return captions
    sets = model.generator.words(captions).cpu().numpy()
    agreement = np.stack([consensus(each, model.frequencies) for each in sets])
    merit = np.where(broken_captions(sets, model.vocabulary), agreement - _BROKEN_PENALTY, agreement)
    return _best_first(captions, torch.from_numpy(merit).float().to(captions.device))


def _best_first(captions: Tensor, scores: Tensor) -> Tensor:
    order = scores.argsort(dim=1, descending=True, stable=True)
    return captions.take_along_dim(order[..., None], dim=1)
