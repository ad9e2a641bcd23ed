"""Taggers: what says, moment by moment, which of AudioSet's classes a sound holds."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.files.yamnet import fetch_yamnet
from divcap.listening import yamnet
from divcap.listening.hearing import FEMALE, MALE
from divcap.listening.voices import voice_shares
from divcap.registry import register_tagger


class Tagger(nn.Module):
    """The constructor takes JSON options, and loads the weights: a stored model does not hold them."""

    sample_rate: int
    """A class attribute."""
    classes: Sequence[str]
    """AudioSet's display names. A model ignores those that it was not trained with."""

    def forward(self, samples: Tensor) -> Tensor:
        """Mono samples on the CPU -> (moments in order of time, classes), from 0 to 1, on the CPU."""
        raise NotImplementedError

    def class_vectors(self) -> Tensor | None:
        """A row for each of the first classes, such that those that the tagger confuses point alike."""
        return None


@register_tagger("yamnet")
class YamnetTagger(Tagger):
    """YAMNet lacks male and female speech, so its speech is shared between them by the voice's pitch."""

    sample_rate = yamnet.RATE

    def __init__(self) -> None:
        super().__init__()
        path = fetch_yamnet()
        weights = yamnet.read_weights(path)
        self.weight, self.bias = (nn.Buffer(weights.pop(f"classifier.{key}")) for key in ("weight", "bias"))
        self.layers = yamnet.Convolutions()
        self.load_state_dict({**weights, "weight": self.weight, "bias": self.bias})
        self.classes = [*yamnet.read_class_names(path), MALE, FEMALE]

    def scores(self, samples: Tensor) -> Tensor:
        """YAMNet's own 521."""
        frames = self.layers.embed(yamnet.log_mel(samples).to(self.weight.device))
        return F.linear(frames, self.weight, self.bias).float().sigmoid().cpu()

    def forward(self, samples: Tensor) -> Tensor:
        scores = self.scores(samples)
        speech = scores[:, self.classes.index("Speech")]
        voices = voice_shares(samples, speech, yamnet.PATCH_HOP * yamnet.HOP)
        return torch.cat([scores, speech[:, None] * voices], dim=1)

    def class_vectors(self) -> Tensor:
        return self.weight - self.weight.mean(dim=0)
