"""The method `select`: sample many candidates for each clip, score them, and pick a set.

A good candidate agrees with the other candidates, and a good set has captions that differ from each other.
The file follows the steps of `select`: sampling, scoring, checking, and picking.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.decoding.clips import DecodingTask
from divcap.decoding.filtering import token_filters
from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.decoding.rollout import draw_words
from divcap.errors import DivcapError
from divcap.kernels.wide import sample_words
from divcap.models.decoding_options import Select
from divcap.models.flaw_critic import FLAWED, flaw_chances
from divcap.models.generator import Generator, trim
from divcap.models.interfaces import Cue, Decoder, Memory
from divcap.text.cider import CiderReferences, DocumentFrequencies, totals_against_others
from divcap.text.flaws import before_repeat, broken_captions, repeats_stem, word_counts
from divcap.text.ngrams import pack_ngrams
from divcap.text.vocabulary import EOS, Vocabulary

# These two are in CIDEr-D's units, at diversity 0.5, and were tuned on tagged Clotho's validation split.
_OVERLAP_PENALTY = 0.65
_REPEAT_PENALTY = 0.1
# Each of these outweighs the one before it, and the first outweighs any difference in merit.
_RETRY_PENALTY = 500
_REFUSAL_PENALTY = 1e4
_COPY_PENALTY = 1e5

_CONTENT_RARITY = 1.0
"""A word with a higher inverse document frequency than this counts as a content word."""
_MOST_FOR_ALL_PAIRS = 400
"""With more candidates than this, scoring each pair of them is slower than scoring against their total."""
_MEMORISED = 0.05
"""A caption this probable was memorised from the training data, so the flaw critic may not refuse it."""
# A clip with too few different candidates is sampled again up to five times, with ten draws for each
# caption that its set lacks.
_BOLDER_ATTEMPTS = 5
_DRAWS_FOR_A_MISSING_CAPTION = 10
_ALMOST_ZERO = 1e-30
_ALMOST_ONE = 1 - 1e-6


class _Candidates(NamedTuple):
    """One clip's samples, with a row for each."""

    tokens: np.ndarray
    merit: np.ndarray
    probability: np.ndarray


class _Pool(NamedTuple):
    """One clip's candidates once they have been checked for flaws."""

    tokens: np.ndarray
    merit: np.ndarray
    allowed: np.ndarray

    def count_different(self) -> int:
        return len({caption.tobytes() for caption in self.tokens[self.allowed]})

    def with_fallbacks(self, others: "_Pool", penalty: float) -> "_Pool":
        return _Pool(
            np.concatenate([self.tokens, others.tokens]),
            np.concatenate([self.merit, others.merit - penalty]),
            np.concatenate([self.allowed, others.allowed]),
        )


def select(task: DecodingTask, memory: Memory, options: Select) -> Tensor:
    """Each clip's chosen set of captions, as (clips, captions, tokens)."""
    vocabulary = task.model.vocabulary
    evidence = task.clips.evidence
    sets = []
    for clip, candidates in enumerate(_scored_samples(task, memory, task.uniforms(options.draws), options)):
        pool = _checked(candidates, vocabulary, options)
        if options.distinct:
            one = slice(clip, clip + 1)
            own_memory = Memory(memory.frames[one], memory.padding[one], memory.offsets[one])
            pool = _with_enough_different(pool, candidates, task[one], own_memory, options)
        cues = evidence[clip].cues if evidence else ()
        sets.append(_picked(pool, cues, vocabulary, options))
    return task.model.generator.tokens(torch.from_numpy(np.stack(sets)))


# Sampling


@torch.no_grad()
def sample_candidates(
    generator: Generator,
    memory: Memory,
    uniforms: Tensor,
    options: Select,
    filters: Sequence[LogitFilter] = (),
) -> tuple[Tensor, Tensor]:
    """What `rollout.sample` gives, and each caption's log-probability without the filters.

    The candidates form a tree. Those that have begun alike share a node, which is decoded only once.
    """
    decoder = generator.decoder
    device = memory.frames.device
    clips, per_clip = memory.offsets.shape[:2]
    draws = uniforms.flatten(0, 1).to(device)
    tokens = torch.full(draws.shape, EOS, device=device)
    totals = torch.zeros(len(draws), device=device)
    live = torch.arange(len(draws), device=device)  # The candidates that have not ended.
    cache = decoder.start(memory, generator.max_tokens)

    # Without noise, all of a clip's candidates can start from one node. With it, each has its own z.
    can_fork = type(decoder).fork is not Decoder.fork
    if options.sigma == 0 and can_fork:
        advance = decoder.fork
        cache = decoder.fork(cache, live[::per_clip])
        nodes = live // per_clip
    else:
        advance = decoder.select
        nodes = live
    node_count = int(nodes[-1]) + 1
    latest = torch.full((node_count,), generator.start_token, device=device)
    prefixes = Prefixes.empty(clips, node_count, device)

    for step in range(generator.max_tokens):
        logits = generator.output(decoder.step(latest, cache)).float()
        likelihoods = logits.log_softmax(dim=1)
        for each in filters:
            each.apply(logits, prefixes)
        words = _draw_from_nodes(logits, nodes, draws[live, step], options)
        tokens[live, step] = words
        totals[live] += likelihoods[nodes, words]
        going_on = words != EOS
        if not going_on.any():
            break

        # Each different pair of a node and a word becomes a node of the next step.
        width = logits.shape[1]
        pairs, nodes = (nodes * width + words)[going_on].unique(return_inverse=True)
        parents = pairs // width
        latest = pairs % width
        live = live[going_on]
        cache = advance(cache, parents)
        if filters:
            prefixes = prefixes.extended(parents, latest)
    return trim(tokens.view(clips, per_clip, -1)), totals.view(clips, per_clip)


def _draw_from_nodes(logits: Tensor, nodes: Tensor, uniforms: Tensor, options: Select) -> Tensor:
    """A word for each candidate, from the logits of its node. It may overwrite the logits."""
    if options.top_k or options.top_p < 1:
        return draw_words(
            logits[nodes], uniforms, options.temperature, options.top_k, options.top_p, options.min_p
        )
    # The likeliest word gets the weight 1. The clamp avoids denormal numbers, which are slow.
    weights = logits.sub_(logits.amax(dim=1, keepdim=True)).div_(options.temperature).clamp_(min=-80).exp_()
    # The clamp also gave banned words a tiny weight, so some threshold is needed even if `min_p` is 0.
    threshold = min(max(options.min_p, _ALMOST_ZERO), _ALMOST_ONE)
    return sample_words(torch.threshold_(weights, threshold, 0), uniforms, nodes)


# Scoring


def _scored_samples(
    task: DecodingTask, memory: Memory, uniforms: Tensor, options: Select
) -> list[_Candidates]:
    """Each clip's candidates, as words."""
    model = task.model
    # The `distinct` filter is turned off, because it would force a sample to go on with an unlikely word.
    # `_checked` refuses whole candidates that repeat a stem instead.
    filters = token_filters(task, replace(options, distinct=False))
    written, likelihoods = sample_candidates(model.generator, memory, uniforms, options, filters)
    words = model.generator.words(written)
    words = words.masked_fill(words == model.vocabulary.unknown, EOS)  # A word that max_tokens cut short.

    merits = options.likelihood_weight * likelihoods.clamp(min=-1e3).double().cpu().numpy()
    for clip, candidates in enumerate(words.cpu().numpy()):
        merits[clip] += consensus(candidates, model.frequencies)
        merits[clip] += wording_bonus(candidates, model.frequencies, options.diversity, options.rarity_weight)
        if options.gist_weight:
            merits[clip] += options.gist_weight * gist(candidates, model.vocabulary, model.frequencies)
    if options.semantic_weight:
        if model.semantic is None:
            raise DivcapError("semantic_weight needs a semantic evaluator, and this model has none")
        cosines = model.semantic(task.clips.frames, task.clips.padding, words)
        merits += options.semantic_weight * cosines.cpu().numpy()

    # Padded to max_tokens, so that the samples of a later attempt can join them.
    tokens = F.pad(words, (0, uniforms.shape[-1] - words.shape[-1])).cpu().numpy()
    probabilities = likelihoods.exp().cpu().numpy()
    return [_Candidates(tokens[clip], merits[clip], probabilities[clip]) for clip in range(len(tokens))]


def consensus(candidates: np.ndarray, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each candidate's mean CIDEr-D against the others, which stand in for references."""
    if len(candidates) > _MOST_FOR_ALL_PAIRS:
        return totals_against_others(candidates, frequencies) / (len(candidates) - 1)
    one_clip = np.zeros(len(candidates), dtype=np.int64)
    pairs = CiderReferences(candidates, one_clip, frequencies).score_pairs(candidates, one_clip)
    return (pairs.sum(axis=1) - pairs.diagonal()) / (len(candidates) - 1)


def gist(candidates: np.ndarray, vocabulary: Vocabulary, frequencies: DocumentFrequencies) -> np.ndarray:
    """Each candidate's mean cosine to the others, as bags of content stems. CIDEr-D mostly rewards shared
    phrasing; this rewards naming what is likely to be there, in any form of the word."""
    stems, columns = np.unique(vocabulary.stems[candidates], return_inverse=True)
    rows = np.arange(len(candidates))[:, None]
    bags = np.zeros((len(candidates), len(stems)))
    bags[rows, columns.reshape(candidates.shape)] = frequencies.rarity(candidates) ** 0.5
    bags[:, stems == 0] = 0  # Function words and padding have the stem 0.
    bags /= np.maximum(np.linalg.norm(bags, axis=1, keepdims=True), 1e-9)
    others = bags.sum(axis=0) - bags
    return (others * bags).sum(axis=1) / (len(candidates) - 1)


def wording_bonus(
    candidates: np.ndarray, frequencies: DocumentFrequencies, diversity: float, rarity_weight: float = 0.4
) -> np.ndarray:
    """Consensus favours common words and does not mind repeats. So a caption earns a little for its rarest
    word, and loses a little for each content word that it says again. The reward for rarity grows with
    `diversity` only up to 0.5, because more of it would bring in words that do not fit the sound."""
    words = np.sort(candidates, axis=1)
    rarity = frequencies.rarity(words)
    rarest = rarity.max(axis=1) / np.log(max(2, frequencies.clips))
    is_repeat = (words[:, 1:] == words[:, :-1]) & (rarity[:, 1:] > _CONTENT_RARITY)
    return rarity_weight * min(1, 2 * diversity) * rarest**2 - _REPEAT_PENALTY * is_repeat.sum(axis=1)


def named_strengths(candidates: np.ndarray, cues: Sequence[Cue], vocabulary: Vocabulary) -> np.ndarray:
    """(candidates, cues): a cue's strength where the candidate names it, however often."""
    strengths = np.zeros((len(vocabulary), len(cues)))
    for place, cue in enumerate(cues):
        strengths[vocabulary.ids_of(cue.stems), place] = cue.strength
    return strengths[candidates].max(axis=1)


# Checking


def _checked(candidates: _Candidates, vocabulary: Vocabulary, options: Select) -> _Pool:
    """Refuses broken and flawed candidates, and lowers each merit by the chance of a flaw."""
    tokens = candidates.tokens
    allowed = ~broken_captions(tokens, vocabulary)
    if options.distinct:
        allowed &= ~repeats_stem(tokens, vocabulary)
    chances = np.ones(len(tokens))
    if options.flaw_weight and allowed.any():
        chances[allowed] = flaw_chances(tokens[allowed], vocabulary)
        allowed &= (chances < FLAWED) | (candidates.probability >= _MEMORISED)
    return _Pool(tokens, candidates.merit - options.flaw_weight * chances, allowed)


def _with_enough_different(
    pool: _Pool, first: _Candidates, task: DecodingTask, memory: Memory, options: Select
) -> _Pool:
    """Adds to one clip's pool until it can fill a set with different captions.

    It first tries the clip's `first` candidates cut short before they repeat a stem. It then samples again,
    more boldly each time. What an attempt adds is picked only when all earlier candidates are used up.
    """
    vocabulary = task.model.vocabulary
    bolder = options
    for attempt in range(_BOLDER_ATTEMPTS + 1):
        missing = options.captions - pool.count_different()
        if missing <= 0:
            break
        if attempt == 0:
            more = first._replace(tokens=before_repeat(first.tokens, vocabulary))
        else:
            bolder = replace(bolder, temperature=min(100, 1.25 * bolder.temperature), min_p=bolder.min_p / 4)
            draws = min(options.draws, max(options.candidates, _DRAWS_FOR_A_MISSING_CAPTION * missing))
            fewer_draws = replace(memory, offsets=memory.offsets[:, :draws])
            [more] = _scored_samples(task, fewer_draws, task.uniforms(draws, attempt), bolder)
        pool = pool.with_fallbacks(_checked(more, vocabulary, options), _RETRY_PENALTY * (attempt + 1))
    return pool


# Picking


def _picked(pool: _Pool, cues: Sequence[Cue], vocabulary: Vocabulary, options: Select) -> np.ndarray:
    """One clip's set. Its first caption should name every cue. The others, like people's captions, need
    only name the main one."""
    candidates = pool.tokens[:, : word_counts(pool.tokens).max() + 1]
    named = options.heard_weight * named_strengths(candidates, cues, vocabulary)
    for_main_cue = named[:, :1].sum(axis=1)
    for_other_cues = named[:, 1:].sum(axis=1)
    quality = pool.merit + for_main_cue
    picks = select_set(candidates, quality, pool.allowed, options.captions, options.diversity, for_other_cues)
    return pool.tokens[picks]


def select_set(
    candidates: np.ndarray,
    quality: np.ndarray,
    allowed: np.ndarray,
    count: int,
    diversity: float,
    for_first: np.ndarray | float = 0.0,
) -> list[int]:
    """Pick `count` candidates greedily, and give their indices.

    A candidate's worth is its quality, less a penalty for the share of its 3- and 4-grams that the captions
    already picked also have. Copies of a picked caption, and captions that are not `allowed`, come last.
    `for_first` is added to the quality for the first pick only.
    """
    ngrams = pack_ngrams(candidates)[:, 2:]  # (candidates, 2 orders, places), with 0 past a caption's end.
    ngram_counts = np.maximum((ngrams != 0).sum(axis=-1), 1)
    # For each occurrence of an n-gram, the candidate that has it and its order.
    owners, orders = np.nonzero(ngrams)[:2]
    unused = _places_by_value(ngrams[ngrams != 0].tolist())
    copies = _places_by_value(caption.tobytes() for caption in candidates)
    used_counts = np.zeros(ngram_counts.shape, dtype=np.int64)
    merit = np.where(allowed, quality, quality - _REFUSAL_PENALTY)
    penalty = _OVERLAP_PENALTY * 1.2 * diversity / (1.1 - diversity)  # At 1, difference outweighs quality.
    worth = merit.copy()
    picked: list[int] = []
    for _ in range(count):
        best = int(np.argmax(worth if picked else worth + for_first))
        picked.append(best)
        same = copies[candidates[best].tobytes()]
        merit[same] -= _COPY_PENALTY

        # Only the candidates that share a newly used n-gram with the pick change in worth.
        occurrences: list[int] = []
        for ngram in ngrams[best].ravel().tolist():
            occurrences += unused.pop(ngram, [])
        np.add.at(used_counts, (owners[occurrences], orders[occurrences]), 1)
        changed = np.concatenate([same, owners[occurrences]])
        overlap = (used_counts[changed] / ngram_counts[changed]).mean(axis=-1)
        worth[changed] = merit[changed] - penalty * overlap
    return picked


def _places_by_value(values: Iterable[Hashable]) -> dict[Hashable, list[int]]:
    places = defaultdict(list)
    for place, value in enumerate(values):
        places[value].append(place)
    return places
