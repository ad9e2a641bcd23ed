"""Batched beam search."""

from collections.abc import Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.kernels.wide import top_words
from divcap.models.generator import Generator
from divcap.models.interfaces import Memory
from divcap.text.vocabulary import EOS


@torch.no_grad()
def beam_search(
    generator: Generator, memory: Memory, beam_size: int, filters: Sequence[LogitFilter] = ()
) -> tuple[Tensor, Tensor]:
    """One search for each z: (clips, draws, beams, tokens) and each caption's log-probability per word,
    best first.

    Each step keeps the `beam_size` continuations that are likeliest per word, and sets aside those that end.
    A search stops once `beam_size` captions have ended.
    """
    clips, draws = memory.offsets.shape[:2]
    device, limit = memory.frames.device, generator.max_tokens
    searches = torch.arange(clips * draws, device=device)  # Those still running.
    ended_scores = torch.full((len(searches), limit, beam_size), -torch.inf, device=device)
    words = torch.full(ended_scores.shape, EOS, device=device)
    parents = torch.zeros_like(words)
    ended_count = torch.zeros_like(searches)
    totals = ended_scores[:, 0].clone()
    totals[:, 0] = 0
    # Per piece, a search would favour long words, whose later pieces are all but certain.
    begins_word = generator.pieces and torch.tensor(generator.pieces.begins_word, device=device)
    lengths = torch.zeros_like(totals)
    latest = torch.full((totals.numel(),), generator.start_token, device=device)
    cache = generator.decoder.start(memory.repeat(beam_size), limit)
    prefixes = Prefixes.empty(clips, len(latest), device)
    for step in range(limit):
        logits = generator.output(generator.decoder.step(latest, cache)).float()
        log_probabilities = _filtered_log_softmax(logits, filters, prefixes)
        gains, options = top_words(log_probabilities, min(beam_size, log_probabilities.shape[1]))
        totals = (totals.view(-1, 1) + gains).view(len(searches), -1)
        if begins_word is None:
            totals, best = totals.topk(beam_size)
            scores = totals / (step + 1)
        else:
            lengths = (lengths.view(-1, 1) + begins_word[options]).view_as(totals)
            scores, best = (totals / lengths.clamp(min=1)).topk(beam_size)
            totals, lengths = totals.gather(1, best), lengths.gather(1, best)
        chosen, parent = options.view(len(searches), -1).gather(1, best), best // gains.shape[1]
        ended = ((chosen == EOS) | (step == limit - 1)) & totals.isfinite()
        words[searches, step], parents[searches, step] = chosen, parent
        ended_scores[searches, step] = scores.masked_fill(~ended, -torch.inf)
        ended_count = ended_count + ended.sum(dim=1)
        running = ended_count < beam_size
        totals = totals.masked_fill(ended | ~running[:, None], -torch.inf)
        rows = parent + beam_size * torch.arange(len(searches), device=device)[:, None]
        if device.type == "cpu" and not running.all():  # Elsewhere, asking would stall the device.
            if not running.any():
                break
            searches, ended_count, totals, lengths, chosen, rows = (
                each[running] for each in (searches, ended_count, totals, lengths, chosen, rows)
            )
        cache, latest = generator.decoder.select(cache, rows.flatten()), chosen.flatten()
        if filters:
            prefixes = prefixes.extended(rows.flatten(), latest)
    scores, places = ended_scores.flatten(1).topk(beam_size)
    # A tiny vocabulary can have fewer captions than beams: repeat the best.
    places = torch.where(scores.isfinite(), places, places[:, :1])
    tokens = _trace_back(words, parents, places // beam_size, places % beam_size)
    return tokens.unflatten(0, (clips, draws)), scores.unflatten(0, (clips, draws))


def _filtered_log_softmax(logits: Tensor, filters: Sequence[LogitFilter], prefixes: Prefixes) -> Tensor:
    """Bans come after the softmax, or a beam would gain from having its likeliest word banned."""
    for each in filters:
        if not each.bans:
            each.apply(logits, prefixes)
    log_probabilities = logits.log_softmax(dim=-1)
    for each in filters:
        if each.bans:
            each.apply(log_probabilities, prefixes)
    return log_probabilities


def _trace_back(words: Tensor, parents: Tensor, last_steps: Tensor, beams: Tensor) -> Tensor:
    columns = []
    for step in reversed(range(words.shape[1])):
        begun = last_steps >= step
        columns.append(words[:, step].gather(1, beams) * begun)
        beams = torch.where(begun, parents[:, step].gather(1, beams), beams)
    return torch.stack(columns[::-1], dim=-1)
