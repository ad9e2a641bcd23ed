"""What a data module must be told to make a model's batches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from datamodules.clips import Clip
from divcap.models.interfaces import Encoder, TrainingData
from divcap.registry import ENCODERS
from divcap.text.vocabulary import Vocabulary

_ENCODER_FOR_INPUT = {"tags": "tags", "frames": "precomputed", "labels": "classes"}
"""The name of the encoder that reads each kind of input other than audio."""


@dataclass(frozen=True)
class Needs:
    vocabulary: Vocabulary
    encoder: Encoder
    """The encoder whose `prepare` is applied to each clip."""
    max_tokens: int = 30
    frozen_encoder: Mapping[str, Any] | None = None
    """The encoder's name and options if it is frozen, in which case its frames can be cached."""
    style_id: Callable[[str | None], int] = lambda style: 0
    seed: int = 0
    position: Callable[[], int] | None = None
    """How many batches have been trained on. Without it, each pass over a loader is the next epoch."""


def plain_needs(data: TrainingData, kind: str, training: Sequence[Clip]) -> Needs:
    """What a data module uses if its loaders are asked for before any model is connected.

    The vocabulary is the training captions' words. Audio gets the base `Encoder`, which passes the samples
    on at 44.1 kHz, and any other `kind` of input gets its usual encoder.
    """
    vocabulary = Vocabulary.from_captions(caption for clip in training for caption in clip.captions)
    if kind not in _ENCODER_FOR_INPUT:
        return Needs(vocabulary, Encoder())
    name = _ENCODER_FOR_INPUT[kind]
    options, _ = ENCODERS.find(name).initial(data)
    return Needs(vocabulary, ENCODERS.build({"name": name, **options}))
