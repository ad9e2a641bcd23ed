"""Batched beam search."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.kernels.wide import top_words
from divcap.models.generator import Generator
from divcap.models.interfaces import Memory
from divcap.text.vocabulary import EOS


@dataclass
class _Beams:
    """The captions in progress. Each tensor is (searches, beams)."""

    totals: Tensor
    """The log-probability. It is minus infinity for a beam that holds no caption."""
    lengths: Tensor
    """The number of words, which is counted only for a generator that writes pieces."""
    scores: Tensor
    """The log-probability per word."""
    latest: Tensor
    """The last token."""
    parents: Tensor
    """The index of the beam, in the previous step, that this beam continues."""


class _History:
    """Every step's choices, from which captions are traced back. Each tensor is (searches, steps, beams)."""

    def __init__(self, searches: int, steps: int, beam_size: int, device: torch.device) -> None:
        self.tokens = torch.full((searches, steps, beam_size), EOS, device=device)
        self.parents = torch.zeros_like(self.tokens)
        self.ended_scores = torch.full(self.tokens.shape, -torch.inf, device=device)
        """The score of each caption that ends there, and minus infinity elsewhere."""

    def record(self, searches: Tensor, step: int, beams: _Beams, ended: Tensor) -> None:
        self.tokens[searches, step] = beams.latest
        self.parents[searches, step] = beams.parents
        self.ended_scores[searches, step] = beams.scores.masked_fill(~ended, -torch.inf)

    def best_captions(self) -> tuple[Tensor, Tensor]:
        """Trace back each search's best captions, as (searches, beams, tokens), with their scores."""
        _, steps, beam_size = self.tokens.shape
        scores, places = self.ended_scores.flatten(1).topk(beam_size)
        # A tiny vocabulary can have fewer captions than beams. The best one is then repeated.
        places = torch.where(scores.isfinite(), places, places[:, :1])
        last_steps = places // beam_size
        beams = places % beam_size
        columns = []
        for step in reversed(range(steps)):
            in_caption = step <= last_steps
            columns.append(torch.where(in_caption, self.tokens[:, step].gather(1, beams), EOS))
            beams = torch.where(in_caption, self.parents[:, step].gather(1, beams), beams)
        return torch.stack(columns[::-1], dim=-1), scores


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
    device = memory.frames.device
    steps = generator.max_tokens
    begins_word = None
    if generator.pieces is not None:
        begins_word = torch.tensor(generator.pieces.begins_word, device=device)

    searches = torch.arange(clips * draws, device=device)  # Those that are still running.
    history = _History(len(searches), steps, beam_size, device)
    ended_counts = torch.zeros_like(searches)
    # Each search begins with one empty caption, in its first beam.
    totals = torch.full((len(searches), beam_size), -torch.inf, device=device)
    totals[:, 0] = 0
    lengths = torch.zeros_like(totals)
    latest = torch.full(totals.shape, generator.start_token, device=device)
    cache = generator.decoder.start(memory.repeat(beam_size), steps)
    prefixes = Prefixes.empty(clips, latest.numel(), device)

    for step in range(steps):
        logits = generator.output(generator.decoder.step(latest.flatten(), cache)).float()
        log_probabilities = _filtered_log_softmax(logits, filters, prefixes)
        beams = _extend(totals, lengths, log_probabilities, step, begins_word)

        # Set aside the captions that end here.
        ended = ((beams.latest == EOS) | (step == steps - 1)) & beams.totals.isfinite()
        history.record(searches, step, beams, ended)
        ended_counts = ended_counts + ended.sum(dim=1)
        running = ended_counts < beam_size
        totals = beams.totals.masked_fill(ended | ~running[:, None], -torch.inf)
        lengths = beams.lengths
        latest = beams.latest
        rows = beams.parents + beam_size * torch.arange(len(searches), device=device)[:, None]

        # Drop the searches that have stopped. On a GPU, asking which they are would stall it.
        if device.type == "cpu" and not running.all():
            if not running.any():
                break
            searches = searches[running]
            ended_counts = ended_counts[running]
            totals = totals[running]
            lengths = lengths[running]
            latest = latest[running]
            rows = rows[running]

        cache = generator.decoder.select(cache, rows.flatten())
        if filters:
            prefixes = prefixes.extended(rows.flatten(), latest.flatten())

    tokens, scores = history.best_captions()
    return tokens.unflatten(0, (clips, draws)), scores.unflatten(0, (clips, draws))


def _extend(
    totals: Tensor, lengths: Tensor, log_probabilities: Tensor, step: int, begins_word: Tensor | None
) -> _Beams:
    """Each search's best continuations. `log_probabilities` is (searches × beams, tokens)."""
    searches, beam_size = totals.shape
    options_per_beam = min(beam_size, log_probabilities.shape[1])
    gains, options = top_words(log_probabilities, options_per_beam)
    totals = (totals.view(-1, 1) + gains).view(searches, -1)
    if begins_word is None:  # Every continuation has the same number of words.
        totals, best = totals.topk(beam_size)
        scores = totals / (step + 1)
    else:
        # Score per word. A score per piece would favour long words, whose later pieces are all but certain.
        lengths = (lengths.view(-1, 1) + begins_word[options]).view_as(totals)
        scores, best = (totals / lengths.clamp(min=1)).topk(beam_size)
        totals = totals.gather(1, best)
        lengths = lengths.gather(1, best)
    latest = options.view(searches, -1).gather(1, best)
    return _Beams(totals, lengths, scores, latest, parents=best // options_per_beam)


def _filtered_log_softmax(logits: Tensor, filters: Sequence[LogitFilter], prefixes: Prefixes) -> Tensor:
    """Apply the filters that ban words after the softmax, and the others before it. A ban before the softmax
    would raise the other words' probabilities, so a beam would gain from having its likeliest word banned."""
    for each in filters:
        if not each.bans:
            each.apply(logits, prefixes)
    log_probabilities = logits.log_softmax(dim=-1)
    for each in filters:
        if each.bans:
            each.apply(log_probabilities, prefixes)
    return log_probabilities
