"""Taggers: what says, moment by moment, which of AudioSet's classes a sound holds."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from divcap.files.yamnet import fetch_yamnet
from divcap.listening import yamnet
from divcap.listening.fused import FusedConvolutions
from divcap.listening.hearing import FEMALE, MALE, SPEECH
from divcap.listening.voices import voices_in
from divcap.registry import register_tagger

_IN_A_CROWD = {SPEECH: 0.15, "Chatter": 0.7, "Crowd": 0.35}
"""The shares of its score for speech that these classes get in a crowd."""


class Tagger(nn.Module):
    """The constructor takes JSON options, and loads the weights: a stored model does not hold them."""

    sample_rate: int
    """A class attribute."""
    classes: Sequence[str]
    """AudioSet's display names. A model ignores those that it was not trained with."""

    def forward(self, samples: Tensor) -> Tensor:
        """Mono samples on the CPU -> (moments in order of time, classes), from 0 to 1, on the CPU."""
        raise NotImplementedError

    def scores_and_embeddings(self, samples: Tensor) -> tuple[Tensor, Tensor | None]:
        """What `forward` gives and, if the tagger has them, its (moments, channels) embeddings."""
        return self(samples), None

    def class_vectors(self) -> Tensor | None:
        """A row for each of the first classes, such that those that the tagger confuses point alike."""
        return None


@register_tagger("yamnet")
class YamnetTagger(Tagger):
    """YAMNet has no classes for male and female speech, and takes a crowd for one speaker. So its score for
    speech is shared out by what the voices are like."""

    sample_rate = yamnet.RATE

    def __init__(self) -> None:
        super().__init__()
        path = fetch_yamnet()
        weights = yamnet.read_weights(path)
        self.weight = nn.Buffer(weights.pop("classifier.weight"))
        self.bias = nn.Buffer(weights.pop("classifier.bias"))
        self.layers = FusedConvolutions()
        self.load_state_dict({**weights, "weight": self.weight, "bias": self.bias})
        self.classes = [*yamnet.read_class_names(path), MALE, FEMALE]

    def forward(self, samples: Tensor) -> Tensor:
        return self.scores_and_embeddings(samples)[0]

    def scores_and_embeddings(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        """The scores are those of YAMNet's own 521 classes, and then of male and of female speech."""
        embeddings = self.layers.embed(yamnet.log_mel(samples).to(self.weight.device))
        scores = F.linear(embeddings, self.weight, self.bias).float().sigmoid().cpu()
        speech = scores[:, self.classes.index(SPEECH)].clone()
        voices = voices_in(samples, speech, yamnet.PATCH_HOP * yamnet.HOP)
        if voices.is_crowd:
            scores[:, self.classes.index(SPEECH)] = 0
            for name, share in _IN_A_CROWD.items():
                place = self.classes.index(name)
                scores[:, place] = torch.maximum(scores[:, place], share * speech)
        by_pitch = speech[:, None] * torch.tensor([voices.low_share, voices.high_share])
        return torch.cat([scores, by_pitch], dim=1), embeddings.float().cpu()

    def class_vectors(self) -> Tensor:
        return self.weight - self.weight.mean(dim=0)
