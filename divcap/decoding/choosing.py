"""The method `select`: sample candidates for each clip, judge them, and pick a set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.decoding.candidates import sample_candidates
from divcap.decoding.selection import consensus, gist, select_set, wording_bonus
from divcap.decoding.steering import Steering
from divcap.errors import DivcapError
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import DecodingOptions
from divcap.models.flaw_critic import flaw_chances
from divcap.models.interfaces import Memory
from divcap.text.flaws import before_repeat, broken_captions, repeats_stem, word_counts
from divcap.text.vocabulary import Vocabulary

_MORE_ATTEMPTS = 5
_DRAWS_FOR_A_GAP = 10
_BY_HEART = 0.05
"""The generator is this sure only of sentences that it was taught, such as "the recording is silent".
The flaw critic never read those, and may not refuse them."""


@dataclass(frozen=True)
class Listening:
    """All that is known of some clips."""

    frames: Tensor
    memory: Memory
    steering: Steering | None

    def __getitem__(self, clips: slice) -> "Listening":
        memory = Memory(self.memory.frames[clips], self.memory.padding[clips], self.memory.offsets[clips])
        return Listening(self.frames[clips], memory, self.steering and self.steering[clips])


@dataclass(frozen=True)
class _Sample:
    """One clip's candidates."""

    tokens: np.ndarray
    merit: np.ndarray
    probability: np.ndarray


@dataclass(frozen=True)
class _Pool:
    """One clip's candidates, checked."""

    tokens: np.ndarray
    merit: np.ndarray
    sound: np.ndarray

    def different(self) -> int:
        return len({caption.tobytes() for caption in self.tokens[self.sound]})

    def filled(self, extra: "_Pool", attempt: int) -> "_Pool":
        """The extra ones only fill the gaps."""
        merit = np.concatenate([self.merit, extra.merit - 500 * attempt])
        return _Pool(
            np.concatenate([self.tokens, extra.tokens]), merit, np.concatenate([self.sound, extra.sound])
        )


def _checked(sample: _Sample, vocabulary: Vocabulary, options: DecodingOptions) -> _Pool:
    tokens = sample.tokens
    sound = ~broken_captions(tokens, vocabulary)
    if options.distinct:
        sound &= ~repeats_stem(tokens, vocabulary)
    chances = np.ones(len(tokens))
    if options.flaw_weight and sound.any():
        chances[sound] = flaw_chances(tokens[sound], vocabulary)
        sound &= (chances < 0.5) | (sample.probability >= _BY_HEART)
    return _Pool(tokens, sample.merit - options.flaw_weight * chances, sound)


def _sampled(
    model: CaptionModel, clips: Listening, uniforms: Tensor, options: DecodingOptions
) -> list[_Sample]:
    pools, likelihoods = sample_candidates(model.generator, clips.memory, uniforms, options, clips.steering)
    frequencies, vocabulary = model.frequencies, model.vocabulary
    quality = options.likelihood_weight * likelihoods.clamp(min=-1e3).double().cpu().numpy()
    for merits, pool in zip(quality, pools.cpu().numpy(), strict=True):
        merits += consensus(pool, frequencies)
        merits += wording_bonus(pool, frequencies, options.diversity, options.rarity_weight)
        merits += options.gist_weight and options.gist_weight * gist(pool, vocabulary, frequencies)
    if clips.steering:
        quality += options.heard_weight * clips.steering.named(pools).cpu().numpy()
    if options.semantic_weight:
        if model.semantic is None:
            raise DivcapError(
                "semantic_weight needs a model with a semantic evaluator, and this one has none"
            )
        quality += (
            options.semantic_weight * model.semantic(clips.frames, clips.memory.padding, pools).cpu().numpy()
        )
    tokens = F.pad(pools, (0, uniforms.shape[-1] - pools.shape[-1])).cpu().numpy()
    return list(map(_Sample, tokens, quality, likelihoods.exp().cpu().numpy()))


def _filled(
    model: CaptionModel,
    clip: Listening,
    sample: _Sample,
    uniforms: Callable[[int], Tensor],
    options: DecodingOptions,
) -> _Pool:
    """The checked sample. While it has too few different captions, it gains shorter, then bolder ones."""
    vocabulary, bolder = model.vocabulary, options
    pool = _checked(sample, vocabulary, options)
    for attempt in range(_MORE_ATTEMPTS + 1 if options.distinct else 0):
        if (missing := options.captions - pool.different()) <= 0:
            break
        if attempt == 0:
            # Where there is one sound, most candidates say it twice.
            extra = replace(sample, tokens=before_repeat(sample.tokens, vocabulary))
        else:
            bolder = replace(bolder, temperature=min(100, 1.25 * bolder.temperature), min_p=bolder.min_p / 4)
            slots = max(options.candidates, _DRAWS_FOR_A_GAP * missing)
            fewer = replace(clip, memory=replace(clip.memory, offsets=clip.memory.offsets[:, :slots]))
            [extra] = _sampled(model, fewer, uniforms(attempt)[:, :slots], bolder)
        pool = pool.filled(_checked(extra, vocabulary, options), attempt + 1)
    return pool


def choose_sets(
    model: CaptionModel, clips: Listening, uniforms: Callable[..., Tensor], options: DecodingOptions
) -> Tensor:
    """(clips, captions, tokens). `uniforms` gives the random numbers for some clips and a further attempt."""
    sets = []
    for number, sample in enumerate(_sampled(model, clips, uniforms(slice(None)), options)):
        clip = slice(number, number + 1)
        pool = _filled(model, clips[clip], sample, partial(uniforms, clip), options)
        said = pool.tokens[:, : word_counts(pool.tokens).max() + 1]
        sets.append(
            pool.tokens[select_set(said, pool.merit, pool.sound, options.captions, options.diversity)]
        )
    return torch.from_numpy(np.stack(sets))
