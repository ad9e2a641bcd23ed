"""What a decoding method works on. Its random draws depend on the seed and on each clip's content alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from divcap.decoding.filters import LogitFilter, filters_for
from divcap.decoding.noise import around_modes
from divcap.decoding.spelling import Spelling
from divcap.models.caption_model import CaptionModel
from divcap.models.decoding_options import Decoding
from divcap.models.interfaces import Evidence, Memory, pad_clips
from divcap.seeding import derive_seed


@dataclass(frozen=True)
class Clips:
    model: CaptionModel
    frames: Tensor
    padding: Tensor
    digests: Sequence[str]
    evidence: Sequence[Evidence] | None
    seed: int

    def described_by(self, prepared: Sequence[Tensor], styles: Sequence[int] | None) -> "Clips":
        """With the frames of these prepared clips in place of its own."""
        frames, padding = self.model.encoder(*(each.to(self.frames.device) for each in pad_clips(prepared)))
        return replace(self, frames=self.model.in_style(frames, styles), padding=padding)

    def __getitem__(self, part: slice) -> "Clips":
        frames, padding, evidence = (
            self.frames[part],
            self.padding[part],
            self.evidence and self.evidence[part],
        )
        return replace(self, frames=frames, padding=padding, digests=self.digests[part], evidence=evidence)

    def filters(self, options: Decoding) -> list[LogitFilter]:
        device, pieces = self.frames.device, self.model.generator.pieces
        filters = filters_for(self.model, options, self.evidence, device)
        if pieces is None:
            return filters
        # Selection compares its candidates as words, so they keep to the vocabulary even with no filter.
        kinds = {each.bans for each in filters} or ({True} if options.method == "select" else set())
        return [
            Spelling(pieces, [f for f in filters if f.bans == bans], bans, device) for bans in sorted(kinds)
        ]

    def memory(self, options: Decoding) -> Memory:
        """The frames joined with each draw of z."""
        return self.model.generator.join(self.frames, self.padding, self._noise(options))

    def uniforms(self, draws: int, *attempt: int) -> Tensor:
        """(clips, draws, tokens): the numbers that choose the sampled words."""
        streams = (self._rng("words", digest, *attempt) for digest in self.digests)
        steps = self.model.generator.max_tokens
        return torch.stack([torch.rand(draws, steps, generator=each) for each in streams])

    def _noise(self, options: Decoding) -> Tensor:
        """(clips, draws, steps, width). A draw's z is the same however many draws there are."""
        generator, draws, per_step = self.model.generator, options.draws, options.noise_per_step
        if options.sigma == 0:
            return torch.zeros(len(self.digests), draws, 1, generator.noise_width)
        if options.noise_per_clip:
            shape = (draws, generator.max_tokens if per_step else 1, generator.noise_width)
            streams = (np.random.default_rng(derive_seed(self.seed, "z", each)) for each in self.digests)
            noise = torch.from_numpy(np.stack([each.standard_normal(shape, np.float32) for each in streams]))
        else:
            rngs = (self._rng("z", draw) for draw in range(draws))
            shared = [generator.draw_noise(1, 1, per_step=per_step, rng=each) for each in rngs]
            noise = torch.cat(shared, dim=1).expand(len(self.digests), -1, -1, -1)
        return options.sigma * around_modes(noise, options.noise_modes)

    def _rng(self, *purpose: int | str) -> torch.Generator:
        return torch.Generator().manual_seed(derive_seed(self.seed, *purpose))
