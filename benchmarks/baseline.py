"""Training, search and scoring the way the authors' public captioning code does them."""

from collections.abc import Sequence

import numpy as np
import torch
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from torch import Tensor

from benchmarks.plain_models import PlainGenerator
from divcap.text.vocabulary import EOS

Texts = Sequence[list[str]]
"""Each clip's captions."""
Hypothesis = tuple[float, list[int]]
"""A score, and the tokens that earned it."""


def roll_out(generator: PlainGenerator, memory: Tensor, uniforms: Tensor | None) -> tuple[Tensor, Tensor]:
    """Captions and log-probabilities, running the whole prefix at each step. Greedy without `uniforms`."""
    prefixes = torch.full((memory.shape[1], 1), generator.start_token, device=memory.device)
    total = memory.new_zeros(len(prefixes))
    for step in range(generator.max_tokens):
        log_probabilities = generator.output(generator(prefixes, memory)[-1]).log_softmax(dim=-1)
        if uniforms is None:
            words = log_probabilities.argmax(dim=1, keepdim=True)
        else:
            cumulative = log_probabilities.detach().exp().cumsum(dim=1)
            words = torch.searchsorted(cumulative, uniforms[:, step, None] * cumulative[:, -1:])
        # A caption that has ended gains nothing, and goes on with <eos>, whose id is 0.
        running = prefixes[:, -1] != EOS
        total = total + log_probabilities.gather(1, words)[:, 0] * running
        prefixes = torch.cat([prefixes, words * running[:, None]], dim=1)
    return prefixes[:, 1:], total


def spell(captions: Tensor | np.ndarray) -> list[str]:
    """Token ids as the words of a string, with <eos> as the last."""
    texts = []
    for tokens in captions.tolist():
        if EOS in tokens:
            tokens = tokens[: tokens.index(EOS) + 1]
        texts.append(" ".join(map(str, tokens)))
    return texts


def _by_clip(references: Texts, captions: Sequence[str]) -> tuple[dict[int, list[str]], dict[int, list[str]]]:
    """The two arguments that pycocoevalcap's scorers take."""
    return dict(enumerate(references)), {clip: [caption] for clip, caption in enumerate(captions)}


def cider_reward(captions: Tensor, references: Texts) -> Tensor:
    """pycocoevalcap counts n-gram frequencies in the batch, which is less work than the training split."""
    scores = Cider().compute_score(*_by_clip(references, spell(captions)))[1]
    return torch.tensor(scores, dtype=torch.float32, device=captions.device)


def scst_loss(
    generator: PlainGenerator, frames: Tensor, noise: Tensor, uniforms: Tensor, references: Texts
) -> Tensor:
    memory = generator.join(frames, noise)
    with torch.no_grad():
        greedy, _ = roll_out(generator, memory, None)
    sampled, log_probability = roll_out(generator, memory, uniforms)
    advantage = cider_reward(sampled, references) - cider_reward(greedy, references)
    return -(advantage * log_probability).mean()


@torch.no_grad()
def beam_search(generator: PlainGenerator, frames: Tensor, noise: Tensor, beam_size: int) -> list[list[int]]:
    """One clip's captions, best first, running the decoder on one hypothesis at a time."""
    memory = generator.join(frames[None], noise[None])
    live: list[Hypothesis] = [(0.0, [generator.start_token])]
    ended: list[Hypothesis] = []
    while live and len(ended) < beam_size:
        extensions = []
        for total, prefix in live:
            logits = generator.output(generator(torch.tensor([prefix], device=memory.device), memory)[-1, 0])
            gains, words = logits.log_softmax(dim=0).topk(beam_size)
            for gain, word in zip(gains.tolist(), words.tolist(), strict=True):
                extensions.append((total + gain, [*prefix, word]))
        live = []
        for total, prefix in sorted(extensions, reverse=True)[:beam_size]:
            if prefix[-1] == EOS or len(prefix) > generator.max_tokens:
                caption = prefix[1:]
                ended.append((total / len(caption), caption))
            else:
                live.append((total, prefix))
    return _best_captions(ended, beam_size)


def _best_captions(ended: list[Hypothesis], count: int) -> list[list[int]]:
    return [caption for _, caption in sorted(ended, reverse=True)[:count]]


@torch.no_grad()
def batched_beam_search(
    generator: PlainGenerator, frames: Tensor, noise: Tensor, beam_size: int
) -> list[list[list[int]]]:
    """The same captions, as the DCASE 2024 baseline finds its own: every live hypothesis of every clip in one
    batch, the whole prefix at each step, and finished clips dropped."""
    memory = generator.join(frames, noise)
    # Each live hypothesis has a row in these three: its clip, its tokens and their log-probability.
    owners = torch.arange(len(frames), device=memory.device)
    prefixes = torch.full((len(frames), 1), generator.start_token, device=memory.device)
    totals = memory.new_zeros(len(frames))
    ended: list[list[Hypothesis]] = [[] for _ in frames]
    for length in range(1, generator.max_tokens + 1):
        logits = generator.output(generator(prefixes, memory[:, owners])[-1])
        gains, words = logits.log_softmax(dim=1).topk(beam_size)
        extended_totals = totals[:, None] + gains
        live = []
        for clip in owners.unique().tolist():
            rows = (owners == clip).nonzero()[:, 0]
            best_totals, places = extended_totals[rows].flatten().topk(beam_size)
            parents = rows[places // beam_size]
            best_words = words[parents, places % beam_size]
            going_on = []
            for total, parent, word in zip(
                best_totals.tolist(), parents.tolist(), best_words.tolist(), strict=True
            ):
                if word == EOS or length == generator.max_tokens:
                    ended[clip].append((total / length, [*prefixes[parent, 1:].tolist(), word]))
                else:
                    going_on.append((total, parent, word))
            if len(ended[clip]) < beam_size:
                live += going_on
        if not live:
            break
        live_totals, live_parents, live_words = zip(*live, strict=True)
        totals = torch.tensor(live_totals, device=memory.device)
        parents = torch.tensor(live_parents, device=memory.device)
        latest = torch.tensor(live_words, device=memory.device)
        owners = owners[parents]
        prefixes = torch.cat([prefixes[parents], latest[:, None]], dim=1)
    return [_best_captions(of_clip, beam_size) for of_clip in ended]


def score_set(predictions: Texts, references: Texts) -> dict[str, float]:
    """BLEU of the first captions, and CIDEr-D and mBLEU of each slot. The Java tokenizer is left out."""
    # A slot holds every clip's first caption, or every clip's second, and so on.
    slots = list(zip(*predictions, strict=True))
    bleu = Bleu(4).compute_score(*_by_clip(references, slots[0]), verbose=0)[0]
    cider = np.array([Cider().compute_score(*_by_clip(references, captions))[1] for captions in slots])
    mutual = []
    for slot, captions in enumerate(slots):
        others = [clip[:slot] + clip[slot + 1 :] for clip in predictions]
        mutual.append(Bleu(4).compute_score(*_by_clip(others, captions), verbose=0)[0])
    return {
        **{f"bleu_{n}": score for n, score in enumerate(bleu, start=1)},
        **{f"mbleu_{n}": score for n, score in enumerate(np.mean(mutual, axis=0), start=1)},
        "cider_d": cider[0].mean(),
        "cider_d_mean": cider.mean(),
        "cider_d_best": cider.max(axis=0).mean(),
    }
