"""From prepared clips to their captions: the encoder says what to name, and decoding finds the words."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from divcap.decoding import rollout
from divcap.decoding.clips import ClipFrames, DecodingTask
from divcap.decoding.filtering import token_filters
from divcap.decoding.methods import generate
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import Decoding, Greedy, Select
from divcap.models.flaw_critic import FLAWED, flaw_chances
from divcap.models.interfaces import Evidence, pad_clips, padding_mask
from divcap.text.captions import Captions
from divcap.text.flaws import broken_captions
from divcap.text.words import stem

_GUESS_DECODING = Greedy(captions=1, distinct=True, steering=3.0)

KnownGuesses = dict[tuple[bytes, int], str]
"""The caption of each guess, by its prepared clip and its style. The same few hundred guesses recur."""


class PreparedClip(NamedTuple):
    inputs: Tensor
    """What the encoder's `prepare` gave."""
    digest: str
    """It identifies the clip's content, and seeds its random draws."""
    style_id: int = 0


@torch.no_grad()
def caption_prepared(
    model: CaptionModel,
    clips: Sequence[PreparedClip],
    options: Decoding,
    seed: int,
    known_guesses: KnownGuesses | None = None,
) -> list[Captions]:
    """Each clip's captions, with the classes that the encoder heard and its confidence, if it gives them.

    A caller whose model does not change can pass one `known_guesses` to every call, which fills it.
    """
    if known_guesses is None:
        known_guesses = {}
    evidence: list[Evidence] = []
    for clip in clips:
        evidence += model.encoder.evidence(clip.inputs[None].to(_device_of(model))) or []

    focused = [each.focused for each in evidence if each.focused is not None]
    if focused:
        frames, padding = _encode_together(model, focused)
    else:
        frames, padding = _encode_apart(model, [clip.inputs for clip in clips])
    style_ids = [clip.style_id for clip in clips]
    digests = [clip.digest for clip in clips]
    encoded = ClipFrames(model.in_style(frames, style_ids), padding, digests, evidence)
    sets = generate(model, encoded, options, seed)

    if evidence and isinstance(options, Select):
        most_guesses = min(options.most_guesses, options.captions - 1)
        sets = _with_guesses(model, sets, evidence, style_ids, most_guesses, known_guesses)
    results = []
    for number, clip in enumerate(clips):
        confidence = evidence[number].confidence if evidence else None
        results.append(Captions(sets[number], model.encoder.heard(clip.inputs), confidence))
    return results


def _device_of(model: CaptionModel) -> torch.device:
    return next(model.generator.parameters()).device


def _encode_together(model: CaptionModel, prepared: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The frames and the padding of short inputs, as one batch."""
    device = _device_of(model)
    inputs, lengths = pad_clips(prepared)
    return model.encoder(inputs.to(device), lengths.to(device))


def _encode_apart(model: CaptionModel, prepared: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """The same, one clip at a time, so that a long clip does not pad the inputs of the others."""
    encoded = []
    for inputs in prepared:
        frames, padding = _encode_together(model, [inputs])
        encoded.append(frames[0, ~padding[0]])
    frames, lengths = pad_clips(encoded)
    return frames, padding_mask(lengths.to(frames.device), frames.shape[1])


def _with_guesses(
    model: CaptionModel,
    sets: list[list[str]],
    evidence: Sequence[Evidence],
    style_ids: Sequence[int],
    most: int,
    known: KnownGuesses,
) -> list[list[str]]:
    """Where the encoder is unsure, up to `most` captions after the first describe what else it may be."""
    keys_by_clip: list[list[tuple[bytes, int]]] = [[] for _ in sets]
    unknown: dict[tuple[bytes, int], Tensor] = {}
    for clip, captions in enumerate(sets):
        already_said = {stem(word) for word in captions[0].split()}
        new_guesses = [guess for guess in evidence[clip].guesses if not guess.stems & already_said]
        for guess in new_guesses[:most]:
            key = (guess.prepared.numpy(force=True).tobytes(), style_ids[clip])
            keys_by_clip[clip].append(key)
            if key not in known:
                unknown[key] = guess.prepared
    if unknown:
        written = _guess_captions(model, list(unknown.values()), [style_id for _, style_id in unknown])
        known.update(zip(unknown, written, strict=True))

    results = []
    for keys, captions in zip(keys_by_clip, sets, strict=True):
        guesses = [known[key] for key in keys if known[key]]
        results.append(_after_the_first(guesses, captions))
    return results


def _guess_captions(model: CaptionModel, prepared: Sequence[Tensor], style_ids: Sequence[int]) -> list[str]:
    """One caption for each guess. It is empty if it would read badly."""
    frames, padding = _encode_together(model, prepared)
    inputs, _ = pad_clips(prepared)
    evidence = model.encoder.evidence(inputs.to(frames.device)) or []
    # A greedy search without noise draws nothing, so it needs no digests and no seed.
    clips = ClipFrames(model.in_style(frames, style_ids), padding, [""] * len(prepared), evidence)
    task = DecodingTask(model, clips, seed=0)
    filters = token_filters(task, _GUESS_DECODING)
    tokens = rollout.greedy(model.generator, task.memory(_GUESS_DECODING), filters)

    words = model.generator.words(tokens)[:, 0].cpu().numpy()
    flawed = broken_captions(words, model.vocabulary) | (flaw_chances(words, model.vocabulary) >= FLAWED)
    return [
        "" if is_flawed else model.vocabulary.decode(caption)
        for caption, is_flawed in zip(words.tolist(), flawed, strict=True)
    ]


def _after_the_first(guesses: list[str], captions: list[str]) -> list[str]:
    """The set with the guesses after its first caption. It stays as long, so its last ones drop out."""
    if not guesses:
        return captions
    different = list(dict.fromkeys([captions[0], *guesses, *captions]))
    return (different + captions)[: len(captions)]
