"""Reads one clip and prepares it for an encoder, in the same way for training and for captioning."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from divcap.audio.reading import Sound, read_sound
from divcap.models.encoders.precomputed import read_frames
from divcap.models.interfaces import Encoder

Content = Sound | np.ndarray | tuple[str, ...]
"""A sound, precomputed frames, or tags."""


def read_content(source: Path | tuple[str, ...], encoder: Encoder) -> Content:
    if isinstance(source, tuple):
        return source
    return read_frames(source, encoder.width) if encoder.input_kind == "frames" else read_sound(source)


def prepare_content(content: Content, encoder: Encoder) -> Tensor:
    if isinstance(content, Sound):
        return encoder.prepare(torch.tensor(content.resampled(encoder.sample_rate)))
    return encoder.prepare(content)


def gives_evidence(encoder: Encoder) -> bool:
    return type(encoder).evidence is not Encoder.evidence


def frames_suffice(encoder: Encoder) -> bool:
    """Whether a frozen encoder's frames can stand in for its inputs, which `augment` and `evidence` read."""
    return type(encoder).augment is Encoder.augment and not gives_evidence(encoder)


def content_digest(content: Content) -> str:
    """Identifies a clip whatever its file is called. It keys the cache and seeds sampling."""
    if isinstance(content, Sound):
        return content.digest()
    data = "\0".join(content).encode() if isinstance(content, tuple) else content.tobytes()
    return hashlib.sha256(data).hexdigest()
