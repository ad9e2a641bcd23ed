"""Measures, without audio, how much of what a model knew is left after fine-tuning."""

import torch

from divcap.describing import PreparedClip, caption_prepared
from divcap.models.caption_model import CaptionModel
from divcap.models.interfaces import Evidence, pad_clips
from divcap.seeding import derive_seed
from divcap.text.words import stem

_CLIPS = 200


def right_on_simulated_clips(start: CaptionModel, tuned: CaptionModel) -> tuple[list[bool], list[bool]]:
    """For each of the same simulated clips, whether the starting model's first caption is right, and whether
    the tuned model's is. Both lists are empty if the encoder cannot simulate clips.

    A caption is right if it names the main sound that the starting encoder hears, and none that it rules out.
    """
    start_clips = _simulated_clips(start)
    if not start_clips:
        return [], []
    inputs, _ = pad_clips([clip.inputs for clip in start_clips])
    evidence = start.encoder.evidence(inputs) or []
    nameable = [number for number, each in enumerate(evidence) if each.cues]

    def right(model: CaptionModel, clips: list[PreparedClip]) -> list[bool]:
        sets = caption_prepared(model, [clips[number] for number in nameable], model.decoding, seed=0)
        return [_is_right(sets[place][0], evidence[number]) for place, number in enumerate(nameable)]

    return right(start, start_clips), right(tuned, _simulated_clips(tuned))


def _simulated_clips(model: CaptionModel) -> list[PreparedClip]:
    """The same sounds for every model, in its own encoder's form. Rehearsal draws from other seeds."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(derive_seed("forgetting"))
        clips = model.encoder.simulated_clips(_CLIPS)
    return [PreparedClip(clip, digest=str(number)) for number, clip in enumerate(clips)]


def _is_right(caption: str, evidence: Evidence) -> bool:
    said = {stem(word) for word in caption.split()}
    return bool(said & evidence.cues[0].stems) and said.isdisjoint(evidence.unheard)
