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
from divcap.models.generator import join_captions, real_tokens
from divcap.models.interfaces import Memory
from divcap.text.flaws import broken_captions

_ROWS_AT_ONCE = {"cpu": 640, "cuda": 16_384}
"""How many captions are decoded together. On a CPU, more would only push the logits out of its cache."""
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
        for captions in tokens[:, :wanted].cpu():
            sets.append(_texts(model, captions))
    return sets


def _clips_at_once(options: Decoding, device: torch.device) -> int:
    rows_for_a_clip = options.draws
    if isinstance(options, Searching):
        rows_for_a_clip *= options.beam_size
    return max(1, _ROWS_AT_ONCE.get(device.type, _ROWS_ON_OTHER_DEVICES) // rows_for_a_clip)


def beam(task: DecodingTask, memory: Memory, options: Beam) -> Tensor:
    """The beams of one search. If they are too few for the set, a wider search gives the rest."""
    generator = task.model.generator
    filters = token_filters(task, options)
    captions = beam_search(generator, memory, options.beam_size, filters)[0][:, 0]
    if options.beam_size >= options.captions:
        return captions
    wider = beam_search(generator, memory, options.captions, filters)[0][:, 0]
    pools = join_captions(captions, wider)
    sets = []
    for pool in pools:
        texts = _texts(task.model, pool)
        # A stable sort, which moves each caption that has come before to the end.
        ranks = sorted(range(len(pool)), key=lambda rank: texts[rank] in texts[:rank])
        sets.append(pool[ranks[: options.captions]])
    return torch.stack(sets)


def noise(task: DecodingTask, memory: Memory, options: Noise) -> Tensor:
    """A beam search for each draw of z."""
    searches, scores = beam_search(
        task.model.generator, memory, options.beam_size, token_filters(task, options)
    )
    if not options.skip_duplicates:
        return _ranked(task.model, searches[:, :, 0], scores[:, :, 0], options.order)

    captions, likelihoods, duplicates = _first_new_beams(task.model, searches, scores)
    for clip, draws in enumerate(duplicates):
        if draws:
            alone = slice(clip, clip + 1)
            own_memory = Memory(memory.frames[alone], memory.padding[alone], memory.offsets[alone, draws])
            _replace_duplicates(task[alone], own_memory, options, draws, captions[clip], likelihoods[clip])
    return _ranked(task.model, captions, likelihoods, options.order)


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


def _texts(model: Writer, captions: Tensor) -> list[str]:
    """Captions are compared as text, because a pretrained decoder can spell one text in several ways."""
    return [model.generator.tokenizer.decode(caption) for caption in captions.tolist()]


def _first_new_rank(texts: list[str], taken: set[str]) -> int | None:
    for rank, text in enumerate(texts):
        if text not in taken:
            return rank
    return None


def _first_new_beams(
    model: Writer, searches: Tensor, scores: Tensor
) -> tuple[Tensor, Tensor, list[list[int]]]:
    """From (clips, draws, beams, tokens), each search's best beam that no earlier search of its clip gave.

    Returns those captions, their scores, and each clip's draws that had no new beam and kept their best.
    """
    ranks = torch.zeros(searches.shape[:2], dtype=torch.long)
    duplicates: list[list[int]] = []
    for clip, own_searches in enumerate(searches.cpu()):
        taken: set[str] = set()
        duplicates.append([])
        for draw, beams in enumerate(own_searches):
            texts = _texts(model, beams)
            rank = _first_new_rank(texts, taken)
            if rank is None:
                duplicates[clip].append(draw)
            else:
                ranks[clip, draw] = rank
                taken.add(texts[rank])
    ranks = ranks.to(searches.device)[..., None]
    captions = searches.take_along_dim(ranks[..., None], dim=2)[:, :, 0]
    return captions, scores.gather(2, ranks)[:, :, 0], duplicates


def _replace_duplicates(
    task: DecodingTask, memory: Memory, options: Noise, draws: list[int], captions: Tensor, scores: Tensor
) -> None:
    """Searches again, more widely, for those draws of one clip, and changes `captions` and `scores` in place.

    If a search has as many different beams as the set has captions, one of them must be new to the set. The
    search is made twice that wide, since several beams may spell the same text.
    """
    width = 2 * max(options.captions, options.beam_size)
    filters = token_filters(task, options)
    taken = set(_texts(task.model, captions))
    for place, draw in enumerate(draws):
        one_draw = replace(memory, offsets=memory.offsets[:, place : place + 1])
        beams, beam_scores = beam_search(task.model.generator, one_draw, width, filters)
        texts = _texts(task.model, beams[0, 0])
        rank = _first_new_rank(texts, taken)
        if rank is not None:  # A tiny vocabulary can have too few captions.
            captions[draw] = beams[0, 0, rank]
            scores[draw] = beam_scores[0, 0, rank]
            taken.add(texts[rank])


def _likelihood_per_word(model: Writer, memory: Memory, captions: Tensor) -> Tensor:
    totals = model.generator.token_likelihood(captions, memory).log_probability
    return totals / real_tokens(model.generator.words(captions)).sum(dim=-1)


def _ranked(model: Writer, captions: Tensor, likelihoods: Tensor, order: str) -> Tensor:
    """Sort each clip's captions, the best first. By default the best is the one that agrees most with the
    others. Likelihood then only breaks ties, because across different z it favours repetitive captions."""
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
