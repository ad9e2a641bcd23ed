"""Keeps a model that is being fine-tuned from forgetting how to caption sounds that the new data lacks."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from divcap.decoding import rollout
from divcap.models.caption_model import CaptionModel
from divcap.models.generator import real_tokens
from divcap.models.interfaces import Memory, pad_clips

# How many clips each device rehearses in each step. Inherited clips are those that the encoder kept from
# earlier rounds of fine-tuning.
_SIMULATED_CLIPS = 32
_INHERITED_CLIPS = 8


class _Clips(NamedTuple):
    inputs: Tensor
    lengths: Tensor
    style_ids: list[int]


class Rehearsal:
    """Learning without forgetting (Li and Hoiem, 2016), on clips that the encoder makes up. In each step the
    teacher captions new ones, and the model is drawn towards the teacher's distribution over each next word.

    Args:
        teacher: The model as it was before the first step.
        known_tokens: How many tokens the teacher was trained to write. Those after them are new words.
    """

    def __init__(self, teacher: CaptionModel, known_tokens: int) -> None:
        self._teacher = teacher.eval().requires_grad_(False)
        self._teacher.generator.output.bias[known_tokens:] = -torch.inf
        self._inherited = teacher.encoder.inherited_clips()

    def loss(self, model: CaptionModel) -> Tensor:
        """The KL divergence from the teacher, for each token. Its draws come from torch's default generator,
        which the stage seeds for each batch."""
        generator = self._teacher.generator
        with torch.no_grad():
            clips = self._draw_clips()
            memory = _memory(self._teacher, clips)
            uniforms = torch.rand(len(clips.inputs), 1, generator.max_tokens)
            captions = rollout.sample(generator, memory, uniforms)
            real = real_tokens(captions)
            expected = generator.logits(captions, real, memory).softmax(dim=1)
        written = model.generator.logits(captions, real, _memory(model, clips)).log_softmax(dim=1)
        return F.kl_div(written, expected, reduction="batchmean")

    def _draw_clips(self) -> _Clips:
        """Draw one step's clips, each with a random style. A simulated clip is replaced by its
        `Evidence.focused` version if it has one, because that is what the generator reads in captioning."""
        encoder = self._teacher.encoder
        simulated = encoder.simulated_clips(_SIMULATED_CLIPS)
        device = simulated[0].device
        evidence = encoder.evidence(pad_clips(simulated)[0])
        prepared = []
        for number, clip in enumerate(simulated):
            focused = evidence[number].focused if evidence else None
            prepared.append(clip if focused is None else focused.to(device))
        for number in torch.randperm(len(self._inherited))[:_INHERITED_CLIPS].tolist():
            prepared.append(self._inherited[number])

        inputs, lengths = pad_clips(prepared)
        style_ids = torch.randint(max(1, len(self._teacher.styles)), (len(prepared),))
        return _Clips(inputs, lengths.to(device), style_ids.tolist())


def _memory(model: CaptionModel, clips: _Clips) -> Memory:
    frames, padding = model.encoder(clips.inputs, clips.lengths)
    return model.generator.join_without_noise(model.in_style(frames, clips.style_ids), padding, 1)
