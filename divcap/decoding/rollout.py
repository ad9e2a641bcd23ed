"""Decoding one word at a time with one hypothesis per caption: greedy, sampled, or both in one batch."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, Prefixes
from divcap.kernels.wide import likeliest_words, sample_words, top_words
from divcap.models.generator import Generator, trim
from divcap.models.interfaces import Memory
from divcap.text.vocabulary import EOS

_WORTH_DROPPING = 0.85
"""Dropping finished rows copies the cache, which pays only once no more than this share are still running."""
_SHORT_LISTS = (16, 256)
"""Nucleus sampling first looks at this many of the likeliest words."""

Choose = Callable[[Tensor, Tensor, int], Tensor]
"""(logits, the rows they belong to, step) -> the next token of each."""


def roll_out(
    generator: Generator,
    memory: Memory,
    choose: Choose,
    filters: Sequence[LogitFilter] = (),
    drop_finished: bool = True,
) -> Tensor:
    """Decode step by step, with `choose` picking each token. The result is (clips, captions, tokens).

    A CPU drops finished rows. Other devices run every step on every row, so that the loop never waits for
    the host.
    """
    clips, captions = memory.offsets.shape[:2]
    device = memory.frames.device
    rows = torch.arange(clips * captions, device=device)
    # Made outside inference mode, because autograd refuses tensors that were made in it.
    tokens = torch.full((len(rows), generator.max_tokens), EOS, device=device)
    latest = torch.full_like(rows, generator.start_token)
    with torch.inference_mode():
        cache = generator.decoder.start(memory, generator.max_tokens)
        for step in range(generator.max_tokens):
            logits = generator.output(generator.decoder.step(latest, cache)).float()
            for each in filters:
                each.apply(logits, Prefixes(tokens[rows, :step], rows // captions))
            latest = choose(logits, rows, step).masked_fill(latest == EOS, EOS)
            tokens[rows, step] = latest
            if device.type != "cpu":
                continue
            live = (latest != EOS).nonzero().squeeze(1)
            if len(live) == 0:
                break
            if drop_finished and len(live) <= _WORTH_DROPPING * len(rows):
                cache = generator.decoder.select(cache, live)
                rows = rows[live]
                latest = latest[live]
    return tokens.view(clips, captions, -1)


def draw_words(
    logits: Tensor,
    uniforms: Tensor,
    temperature: float,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
) -> Tensor:
    """One word for each row of the logits, chosen by that row's number in `uniforms`."""
    if temperature != 1:
        logits = logits / temperature
    probabilities = logits.softmax(dim=-1)
    if min_p:
        probabilities.masked_fill_(probabilities < min_p * probabilities.amax(dim=1, keepdim=True), 0)
        probabilities /= probabilities.sum(dim=1, keepdim=True)
    if not top_k and top_p == 1:
        return sample_words(probabilities, uniforms)
    limit = min(top_k, logits.shape[1]) if top_k else logits.shape[1]
    # A nucleus is usually a few words, and a CPU sorts slowly, so it tries short lists first.
    lengths = (*_SHORT_LISTS, limit) if logits.is_cpu else (limit,)
    for count in lengths:
        kept, words = top_words(probabilities, min(count, limit))
        if count >= limit or bool((kept.sum(dim=1) > top_p + 1e-4).all()):
            break
    mass_before = kept.cumsum(dim=1) - kept
    kept = kept.masked_fill(mass_before >= top_p, 0)
    return words.gather(1, sample_words(kept, uniforms)[:, None]).squeeze(1)


def greedy(generator: Generator, memory: Memory, filters: Sequence[LogitFilter] = ()) -> Tensor:
    return trim(roll_out(generator, memory, lambda logits, rows, step: likeliest_words(logits), filters))


def sample(
    generator: Generator,
    memory: Memory,
    uniforms: Tensor,
    filters: Sequence[LogitFilter] = (),
    *,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    min_p: float = 0.0,
) -> Tensor:
    """`uniforms` is (clips, captions per clip, max_tokens): a caption depends on its own row alone.
    A word whose probability is under `min_p` times the likeliest word's is never drawn."""
    draws = uniforms.flatten(0, 1).to(memory.frames.device)

    def choose(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        return draw_words(logits, draws[rows, step], temperature, top_k, top_p, min_p)

    return trim(roll_out(generator, memory, choose, filters))


def roll_out_pairs(generator: Generator, memory: Memory, uniforms: Tensor, temperature: float) -> Tensor:
    """Decode two captions for each z: a sample in the even row, and the greedy caption in the odd row."""
    draws = uniforms.flatten(0, 1).to(memory.frames.device)

    def choose(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        # Only a CPU drops rows, so elsewhere the samples are every other row, and nothing waits for the host.
        sampled = (rows % 2 == 0) if logits.is_cpu else slice(0, None, 2)
        words = likeliest_words(logits)
        words[sampled] = draw_words(logits[sampled], draws[rows[sampled] // 2, step], temperature)
        return words

    return roll_out(generator, memory.repeat(2), choose)


def part_pairs(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The samples and the greedy captions in what `roll_out_pairs` gave."""
    return trim(pairs[:, 0::2]), trim(pairs[:, 1::2])


def sample_and_greedy(
    generator: Generator, memory: Memory, uniforms: Tensor, *, temperature: float = 1.0
) -> tuple[Tensor, Tensor]:
    """A sample and its greedy baseline for each z, decoded as one batch."""
    return part_pairs(roll_out_pairs(generator, memory, uniforms, temperature))


def diverse_beams(
    generator: Generator, memory: Memory, penalty: float, filters: Sequence[LogitFilter] = ()
) -> Tensor:
    """Diverse beam search (Vijayakumar et al., 2018) with one beam per group: at each step, a caption
    loses `penalty` for each earlier caption that chose the same word."""
    clips, captions = memory.offsets.shape[:2]
    has_ended = torch.zeros(clips, captions, dtype=torch.bool, device=memory.frames.device)

    def choose(logits: Tensor, rows: Tensor, step: int) -> Tensor:
        by_slot = logits.view(clips, captions, -1)
        penalties = torch.zeros_like(by_slot[:, 0])
        chosen = []
        for slot in range(captions):
            words = likeliest_words(by_slot[:, slot] - penalties)
            penalties.scatter_add_(
                1, words[:, None], torch.where(has_ended[:, slot, None], 0.0, float(penalty))
            )
            has_ended[:, slot] |= words == EOS
            chosen.append(words)
        return torch.stack(chosen, dim=1).flatten()

    return trim(roll_out(generator, memory, choose, filters, drop_finished=False))
