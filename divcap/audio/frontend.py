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
        power = self.mel(samples).clamp(min=1e-10)
        return 10 * power.log10().T.contiguous()


def random_stripes(sizes: Tensor, extent: int, *, stripes: int, widest: Tensor | int) -> Tensor:
    """A mask of shape (rows, extent), which is true inside a few random stripes of each row.

    `sizes` has each row's length without its padding, and the stripes lie within that.
    """
    width_draws, start_draws = torch.rand(2, len(sizes), stripes, device=sizes.device)
    widest_of_row = torch.as_tensor(widest, device=sizes.device).reshape(-1, 1)
    widths = (width_draws * (widest_of_row + 1)).long()
    starts = (start_draws * (sizes[:, None] - widths + 1)).long()
    places = torch.arange(extent, device=sizes.device)[:, None, None]
    inside = (places >= starts) & (places < starts + widths)  # (extent, rows, stripes)
    return inside.any(dim=-1).T


def spec_augment(features: Tensor, lengths: Tensor) -> Tensor:
    """Zero two time stripes of up to 64 frames and two frequency stripes of up to 8 bins in each of
    (clips, time, mels). A stripe covers at most an eighth of a clip, which spares short ones."""
    _, time, mels = features.shape
    in_time = random_stripes(lengths, time, stripes=2, widest=(lengths // 8).clamp(max=64))
    in_frequency = random_stripes(torch.full_like(lengths, mels), mels, stripes=2, widest=8)
    return features.masked_fill(in_time[:, :, None] | in_frequency[:, None, :], 0)


def mask_frames(frames: Tensor, lengths: Tensor) -> Tensor:
    """SpecAugment's counterpart on an encoder's (clips, frames, channels). It zeroes two stretches of time
    and two bands of channels. A stretch is at most 4 frames or an eighth of the clip, whichever is shorter.
    A band is at most an eighth of the channels."""
    _, time, channels = frames.shape
    in_time = random_stripes(lengths, time, stripes=2, widest=(lengths // 8).clamp(max=4))
    in_channels = random_stripes(
        torch.full_like(lengths, channels), channels, stripes=2, widest=channels // 8
    )
    kept = ~(in_time[:, :, None] | in_channels[:, None, :])
    return frames * kept
