import librosa
import numpy as np
import pytest
import torch

from divcap.audio.frontend import FRONT_ENDS, LogMel, random_stripes, spec_augment


@pytest.mark.parametrize(("rate", "hop"), FRONT_ENDS.values())
def test_log_mels_equal_librosa(rate, hop):
    time = np.arange(rate // 2) / rate
    noise = np.random.default_rng(0).normal(size=len(time))
    samples = (0.5 * np.sin(2 * np.pi * (200 + 9000 * time) * time) + 0.05 * noise).astype(np.float32)
    mels = librosa.feature.melspectrogram(
        y=samples, sr=rate, n_fft=1024, hop_length=hop, pad_mode="reflect", n_mels=64, fmin=50, fmax=14_000
    )
    expected = librosa.power_to_db(mels, top_db=None).T
    np.testing.assert_allclose(LogMel(rate, hop)(torch.from_numpy(samples)), expected, atol=0.01)


def test_silence_is_at_the_floor():
    assert (LogMel(44_100, 512)(torch.zeros(4096)) == -100).all()


def test_a_stripe_takes_every_width_and_place_inside_its_row():
    torch.manual_seed(0)
    stripes = random_stripes(torch.full((2000,), 10), 16, stripes=1, widest=4)
    assert stripes.any(dim=0).tolist() == [True] * 10 + [False] * 6
    assert set(stripes.sum(dim=1).tolist()) == {0, 1, 2, 3, 4}
    assert (stripes.int().diff(dim=1).abs().sum(dim=1) <= 2).all()


def test_spec_augment_zeroes_whole_stripes_within_limits():
    torch.manual_seed(0)
    lengths = torch.tensor([600, 80]).repeat(50)
    features = torch.ones(100, 600, 64)
    zeroed = spec_augment(features, lengths) == 0
    in_time, in_frequency = zeroed.all(dim=2), zeroed.all(dim=1)
    assert torch.equal(zeroed, in_time[:, :, None] | in_frequency[:, None, :])
    assert 64 < in_time[0::2].sum(dim=1).max() <= 128
    assert 10 < in_time[1::2].sum(dim=1).max() <= 20
    assert not in_time[1::2, 80:].any()
    assert 8 < in_frequency.sum(dim=1).max() <= 16
    assert (features == 1).all()
