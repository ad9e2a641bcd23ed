"""Where the encoder is unsure, the captions after the first are other guesses at what the sound is."""

from collections.abc import Sequence
from dataclasses import replace

from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.clips import Clips
from divcap.models.decoding_options import Greedy
from divcap.models.flaw_critic import FLAWED, flaw_chances
from divcap.models.interfaces import pad_clips
from divcap.text.flaws import broken_captions
from divcap.text.words import stem

_SEARCH = Greedy(captions=1, distinct=True, steering=3.0)


def with_guesses(
    clips: Clips, sets: Sequence[list[str]], styles: Sequence[int] | None, most: int
) -> list[list[str]]:
    """Each set stays as long. A sound that the first caption names is not guessed again."""
    owners, prepared = list[int](), list[Tensor]()
    for number, (captions, evidence) in enumerate(zip(sets, clips.evidence or (), strict=True)):
        said = set(map(stem, captions[0].split()))
        others = [guess.prepared for guess in evidence.guesses if not guess.stems & said][:most]
        owners += [number] * len(others)
        prepared += others
    guessed: list[list[str]] = [[] for _ in sets]
    if prepared:
        captions = _captions(clips, prepared, styles and [styles[number] for number in owners])
        for number, caption in zip(owners, captions, strict=True):
            if caption:
                guessed[number].append(caption)
    return [
        [*dict.fromkeys([own[0], *others, *own]), *own][: len(own)] if others else own
        for own, others in zip(sets, guessed, strict=True)
    ]


def _captions(clips: Clips, prepared: Sequence[Tensor], styles: Sequence[int] | None) -> list[str]:
    """One that reads badly is empty."""
    model = clips.model
    evidence = model.encoder.evidence(pad_clips(prepared)[0].to(clips.frames.device))
    guesses = replace(clips.described_by(prepared, styles), digests=[""] * len(prepared), evidence=evidence)
    tokens = rollout.greedy(model.generator, guesses.memory(_SEARCH), guesses.filters(_SEARCH))
    words, vocabulary = model.generator.words(tokens)[:, 0].cpu().numpy(), model.vocabulary
    flawed = broken_captions(words, vocabulary) | (flaw_chances(words, vocabulary) >= FLAWED)
    return ["" if bad else vocabulary.decode(each) for each, bad in zip(words.tolist(), flawed, strict=True)]
