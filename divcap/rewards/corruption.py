"""Human captions spoiled in the ways that a generator games its critics."""

import torch
from torch import Tensor

from divcap.text.vocabulary import EOS


def corrupt(captions: Tensor) -> Tensor:
    """Give each of (..., tokens) one flaw at random: a repeated phrase, a cut-off end, or shuffled words."""
    width = captions.shape[-1]
    words = (captions != EOS).sum(dim=-1, keepdim=True)
    places = torch.arange(width, device=captions.device).expand_as(captions)
    kind, where, size = torch.rand(3, *words.shape, device=captions.device)
    cut = 1 + (where * (words - 1)).long()
    phrase = torch.minimum(1 + (size * 4).long(), cut)
    repeated = captions.gather(-1, torch.where(places < cut, places, places - phrase).clamp(min=0))
    repeated[..., -1] = EOS
    truncated = captions * (places < cut)
    shuffled = captions.gather(
        -1, (torch.rand(captions.shape, device=captions.device) + (places >= words)).argsort()
    )
    return torch.where(kind < 1 / 3, repeated, torch.where(kind < 2 / 3, truncated, shuffled))
