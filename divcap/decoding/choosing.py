"""The method `select`: sample candidates for each clip, score them, and pick a set."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.decoding.candidates import sample_candidates
from divcap.decoding.clips import Clips
from divcap.decoding.selection import consensus, gist, named_strengths, select_set, wording_bonus
from divcap.errors import DivcapError
from divcap.models.decoding_options import Select
from divcap.models.flaw_critic import FLAWED, flaw_chances
from divcap.models.interfaces import Memory
from divcap.text.flaws import before_repeat, broken_captions, repeats_stem, word_counts
from divcap.text.vocabulary import EOS, Vocabulary

_MORE_ATTEMPTS = 5
_DRAWS_FOR_A_GAP = 10
_MEMORISED = 0.05
"""A caption this probable was memorised from the training data, so the flaw critic may not refuse it."""


class _Candidates(NamedTuple):
    """Of one clip."""

    tokens: np.ndarray
    merit: np.ndarray
    probability: np.ndarray


def select(clips: Clips, memory: Memory, options: Select) -> Tensor:
    sets = []
    for number, candidates in enumerate(_sampled(clips, memory, clips.uniforms(options.draws), options)):
        one = slice(number, number + 1)
        alone = Memory(memory.frames[one], memory.padding[one], memory.offsets[one])
        tokens, merit, allowed = _enough(clips[one], alone, candidates, options)
        said = tokens[:, : word_counts(tokens).max() + 1]
        cues = clips.evidence[number].cues if clips.evidence else ()
        heard = options.heard_weight * named_strengths(said, cues, clips.model.vocabulary)
        # The first should name all that was heard. The others, as people do, need only name the main sound.
        main, rest = heard[:, :1].sum(axis=1), heard[:, 1:].sum(axis=1)
        sets.append(
            tokens[select_set(said, merit + main, allowed, options.captions, options.diversity, rest)]
        )
    return clips.model.generator.tokens(torch.from_numpy(np.stack(sets)))


def _sampled(clips: Clips, memory: Memory, uniforms: Tensor, options: Select) -> list[_Candidates]:
    model, frequencies, vocabulary = clips.model, clips.model.frequencies, clips.model.vocabulary
    # Here `distinct` refuses whole candidates, so no sample is forced to go on with an unlikely word.
    filters = clips.filters(replace(options, distinct=False))
    written, likelihoods = sample_candidates(model.generator, memory, uniforms, options, filters)
    pools = model.generator.words(written)
    pools = pools.masked_fill(pools == vocabulary.unknown, EOS)  # A last word that max_tokens cut short.
    merits = options.likelihood_weight * likelihoods.clamp(min=-1e3).double().cpu().numpy()
    for merit, pool in zip(merits, pools.cpu().numpy(), strict=True):
        merit += consensus(pool, frequencies)
        merit += wording_bonus(pool, frequencies, options.diversity, options.rarity_weight)
        merit += options.gist_weight and options.gist_weight * gist(pool, vocabulary, frequencies)
    if options.semantic_weight:
        if model.semantic is None:
            raise DivcapError("semantic_weight needs a semantic evaluator, and this model has none")
        merits += options.semantic_weight * model.semantic(clips.frames, clips.padding, pools).cpu().numpy()
    tokens = F.pad(pools, (0, uniforms.shape[-1] - pools.shape[-1])).cpu().numpy()
    return list(map(_Candidates, tokens, merits, likelihoods.exp().cpu().numpy()))


def _checked(candidates: _Candidates, vocabulary: Vocabulary, options: Select) -> list[np.ndarray]:
    """The tokens, the merits less the flaws, and which candidates are allowed."""
    tokens = candidates.tokens
    allowed = ~broken_captions(tokens, vocabulary)
    if options.distinct:
        allowed &= ~repeats_stem(tokens, vocabulary)
    chances = np.ones(len(tokens))
    if options.flaw_weight and allowed.any():
        chances[allowed] = flaw_chances(tokens[allowed], vocabulary)
        allowed &= (chances < FLAWED) | (candidates.probability >= _MEMORISED)
    return [tokens, candidates.merit - options.flaw_weight * chances, allowed]


def _enough(clip: Clips, memory: Memory, first: _Candidates, options: Select) -> list[np.ndarray]:
    """With `distinct`, too few different candidates are joined by shorter ones, and then by bolder ones."""
    vocabulary, bolder = clip.model.vocabulary, options
    pool = _checked(first, vocabulary, options)
    for attempt in range(_MORE_ATTEMPTS + 1 if options.distinct else 0):
        tokens, _, allowed = pool
        if (missing := options.captions - len({each.tobytes() for each in tokens[allowed]})) <= 0:
            break
        if attempt == 0:
            extra = first._replace(tokens=before_repeat(first.tokens, vocabulary))
        else:
            bolder = replace(bolder, temperature=min(100, 1.25 * bolder.temperature), min_p=bolder.min_p / 4)
            draws = min(options.draws, max(options.candidates, _DRAWS_FOR_A_GAP * missing))
            fewer = replace(memory, offsets=memory.offsets[:, :draws])
            [extra] = _sampled(clip, fewer, clip.uniforms(draws, attempt), bolder)
        tokens, merit, allowed = _checked(extra, vocabulary, options)
        gap_fillers = [tokens, merit - 500 * (attempt + 1), allowed]
        pool = [np.concatenate(pair) for pair in zip(pool, gap_fillers, strict=True)]
    return pool
