"""Many samples for each clip, as a tree: those that begin alike are decoded once, until they part."""

from collections.abc import Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.decoding.rollout import draw_words
from divcap.kernels.wide import sample_words
from divcap.models.decoding_options import Select
from divcap.models.generator import Generator, trim
from divcap.models.interfaces import Decoder, Memory
from divcap.text.vocabulary import EOS

_ALMOST_ZERO, _ALMOST_ONE = 1e-30, 1 - 1e-6


def _draw(logits: Tensor, nodes: Tensor, uniforms: Tensor, options: Select) -> Tensor:
    """A word for each candidate from its node's logits, which are used up."""
    if options.top_k or options.top_p < 1:
        return draw_words(
            logits[nodes], uniforms, options.temperature, options.top_k, options.top_p, options.min_p
        )
    weights = logits.sub_(logits.amax(dim=1, keepdim=True)).div_(options.temperature).clamp_(min=-80).exp_()
    least = min(max(options.min_p, _ALMOST_ZERO), _ALMOST_ONE)  # The clamp gave banned words a weight.
    return sample_words(torch.threshold_(weights, least, 0), uniforms, nodes)


@torch.no_grad()
def sample_candidates(
    generator: Generator,
    memory: Memory,
    uniforms: Tensor,
    options: Select,
    filters: Sequence[LogitFilter] = (),
) -> tuple[Tensor, Tensor]:
    """What `rollout.sample` gives, and each caption's log-probability without the filters."""
    decoder, device = generator.decoder, memory.frames.device
    clips, count = memory.offsets.shape[:2]
    draws = uniforms.flatten(0, 1).to(device)
    tokens = torch.full(draws.shape, EOS, device=device)
    totals = torch.zeros(len(draws), device=device)
    live = nodes = torch.arange(len(draws), device=device)
    cache, advance = decoder.start(memory, generator.max_tokens), decoder.select
    if options.sigma == 0 and type(decoder).fork is not Decoder.fork:
        cache, nodes, advance = decoder.fork(cache, live[::count]), live // count, decoder.fork
    latest = torch.full((int(nodes[-1]) + 1,), generator.start_token, device=device)
    prefixes = Prefixes.empty(clips, len(latest), device)
    for step in range(generator.max_tokens):
        logits = generator.output(decoder.step(latest, cache)).float()
        likelihoods = logits.log_softmax(dim=1)
        for each in filters:
            each.apply(logits, prefixes)
        words = _draw(logits, nodes, draws[live, step], options)
        tokens[live, step], totals[live] = words, totals[live] + likelihoods[nodes, words]
        going = words != EOS
        if not going.any():
            break
        branches, nodes = (nodes * logits.shape[1] + words)[going].unique(return_inverse=True)
        live, latest = live[going], branches % logits.shape[1]
        parents = branches // logits.shape[1]
        cache, prefixes = advance(cache, parents), prefixes.extended(parents, latest) if filters else prefixes
    return trim(tokens.view(clips, count, -1)), totals.view(clips, count)
