"""What makes captioning a folder quick gives what the plain way gives."""

import torch

from divcap import Captioner
from divcap.listening.fused import FusedConvolutions
from divcap.listening.yamnet import Convolutions, log_mel
from tests.support.sounds import noise


def test_fused_convolutions_equal_the_plain_ones():
    torch.manual_seed(0)
    plain, fused = Convolutions(), FusedConvolutions()
    for layer in plain:
        torch.nn.init.kaiming_normal_(layer.weight)
        torch.nn.init.normal_(layer.bias, std=0.1)
    fused.load_state_dict(plain.state_dict())
    for seconds in (1.5, 0.1):  # The weights are packed for the first clip's size, and then meet another.
        features = log_mel(torch.tensor(noise(seconds)))
        with torch.inference_mode():
            expected = plain.embed(features)
            assert expected.std() > 0.1
            torch.testing.assert_close(fused.embed(features), expected, atol=1e-4, rtol=1e-4)


def test_remembered_guesses_equal_new_ones(with_yamnet, real_data):
    unsure = sorted((real_data / "esc20/audio").iterdir())[::200]
    used = Captioner.load()
    in_one_style = used.caption_many(unsure, style="clotho")
    assert min(captions.confidence for captions in in_one_style) < 0.5
    assert used.caption_many(unsure) == Captioner.load().caption_many(unsure)
    assert used.caption_many(unsure, style="clotho") == in_one_style
