"""What decoding is given, and the random draws that it makes for each clip."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from divcap.decoding.noise import around_modes
from divcap.models.critics import SemanticEvaluator
from divcap.models.decoding_options import Decoding
from divcap.models.generator import Generator
from divcap.models.interfaces import Evidence, Memory
from divcap.seeding import derive_seed
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary


class Writer(Protocol):
    """The part of a `CaptionModel` that turns frames into words. Decoding never sees an encoder."""

    generator: Generator
    vocabulary: Vocabulary
    frequencies: DocumentFrequencies
    semantic: SemanticEvaluator | None


@dataclass(frozen=True)
class ClipFrames:
    """A batch of encoded clips."""

    frames: Tensor
    """(clips, frames, width)"""
    padding: Tensor
    """(clips, frames), true on padding."""
    digests: Sequence[str]
    """They identify each clip's content. A clip's random draws depend on its digest and on the seed alone."""
    evidence: Sequence[Evidence] = ()
    """For each clip, the sounds to name and the stems to avoid. Empty if the encoder gives none."""

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, part: slice) -> "ClipFrames":
        return ClipFrames(self.frames[part], self.padding[part], self.digests[part], self.evidence[part])


@dataclass(frozen=True)
class DecodingTask:
    """The clips that a decoding method is to caption, the model to do it with, and the seed."""

    model: Writer
    clips: ClipFrames
    seed: int

    def __getitem__(self, part: slice) -> "DecodingTask":
        return replace(self, clips=self.clips[part])

    def memory(self, options: Decoding) -> Memory:
        """The frames joined with each draw of z."""
        return self.model.generator.join(self.clips.frames, self.clips.padding, self._noise(options))

    def uniforms(self, draws: int, attempt: int | None = None) -> Tensor:
        """(clips, draws, tokens): the numbers that choose the sampled words. Each `attempt` has its own."""
        steps = self.model.generator.max_tokens
        uniforms = []
        for digest in self.clips.digests:
            rng = self._rng("words", digest) if attempt is None else self._rng("words", digest, attempt)
            uniforms.append(torch.rand(draws, steps, generator=rng))
        return torch.stack(uniforms)

    def _noise(self, options: Decoding) -> Tensor:
        """(clips, draws, steps, width). A draw's z is the same however many draws there are."""
        if options.sigma == 0:
            return torch.zeros(len(self.clips), options.draws, 1, self.model.generator.noise_width)
        noise = self._own_noise(options) if options.noise_per_clip else self._shared_noise(options)
        return options.sigma * around_modes(noise, options.noise_modes)

    def _own_noise(self, options: Decoding) -> Tensor:
        generator = self.model.generator
        steps = generator.max_tokens if options.noise_per_step else 1
        noise = []
        for digest in self.clips.digests:
            rng = np.random.default_rng(derive_seed(self.seed, "z", digest))
            noise.append(rng.standard_normal((options.draws, steps, generator.noise_width), np.float32))
        return torch.from_numpy(np.stack(noise))

    def _shared_noise(self, options: Decoding) -> Tensor:
        draws = [
            self.model.generator.draw_noise(1, 1, per_step=options.noise_per_step, rng=self._rng("z", draw))
            for draw in range(options.draws)
        ]
        return torch.cat(draws, dim=1).expand(len(self.clips), -1, -1, -1)

    def _rng(self, *purpose: int | str) -> torch.Generator:
        return torch.Generator().manual_seed(derive_seed(self.seed, *purpose))
