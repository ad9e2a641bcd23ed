"""The PANNs log-mel front end, and SpecAugment."""

import torch
from torch import Tensor, nn
from torchaudio.transforms import MelSpectrogram

MELS = 64
WINDOW = 1024
FRONT_ENDS = {"paper": (44_100, 512), "panns": (32_000, 320)}
"""Sample rate and hop: what the paper feeds CNN10, and what PANNs trained it on."""


class LogMel(nn.Module):
    def __init__(self, sample_rate: int, hop: int) -> None:
        super().__init__()
        self.mel = MelSpectrogram(
            sample_rate,
            n_fft=WINDOW,
            hop_length=hop,
            f_min=50,
            f_max=14_000,
            n_mels=MELS,
            power=2,
            pad_mode="reflect",
            norm="slaney",
            mel_scale="slaney",
        )

    def forward(self, samples: Tensor) -> Tensor:
        """(samples,) -> (time, mels), in decibels."""
        return 10 * self.mel(samples).clamp(min=1e-10).log10().T.contiguous()


def random_stripes(sizes: Tensor, extent: int, *, stripes: int, widest: Tensor | int) -> Tensor:
    """(rows, extent), true inside a few random stripes that lie within each row's size."""
    draws = torch.rand(2, len(sizes), stripes, device=sizes.device)
    widths = (draws[0] * (torch.as_tensor(widest, device=sizes.device).reshape(-1, 1) + 1)).long()
    starts = (draws[1] * (sizes[:, None] - widths + 1)).long()
    places = torch.arange(extent, device=sizes.device)[:, None, None]
    return ((places >= starts) & (places < starts + widths)).any(dim=-1).T


def spec_augment(features: Tensor, lengths: Tensor) -> Tensor:
    """Zero two time stripes of up to 64 frames and two frequency stripes of up to 8 bins in each of
    (clips, time, mels). A stripe covers at most an eighth of a clip, which spares short ones."""
    _, time, mels = features.shape
    in_time = random_stripes(lengths, time, stripes=2, widest=(lengths // 8).clamp(max=64))
    in_frequency = random_stripes(torch.full_like(lengths, mels), mels, stripes=2, widest=8)
    return features.masked_fill(in_time[:, :, None] | in_frequency[:, None, :], 0)


def mask_frames(frames: Tensor, lengths: Tensor) -> Tensor:
    """SpecAugment's counterpart on an encoder's (clips, frames, channels): two stretches of up to an
    eighth of the clip or 4 frames, and two bands of up to an eighth of the channels."""
    _, time, channels = frames.shape
    in_time = random_stripes(lengths, time, stripes=2, widest=(lengths // 8).clamp(max=4))
    in_channels = random_stripes(
        torch.full_like(lengths, channels), channels, stripes=2, widest=channels // 8
    )
    return frames * ~in_time[:, :, None] * ~in_channels[:, None, :]
