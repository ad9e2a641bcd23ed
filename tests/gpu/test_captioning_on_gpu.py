from copy import deepcopy

import pytest
import torch

from divcap import Captioner
from divcap.decoding.clips import ClipFrames
from divcap.decoding.methods import generate
from divcap.models.decoding_options import METHODS
from divcap.models.encoders.panns import Cnn10
from divcap.models.interfaces import pad_clips
from tests.support.sounds import noise
from tests.support.tiny_models import DECODERS, decoding, random_frames, tiny_model


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize("lengths", [(5, 2, 7), (40, 3, 33)])
def test_every_method_gives_the_cpus_captions(method, decoder, lengths):
    model, (frames, padding) = tiny_model(decoder), random_frames(lengths)
    options = decoding(
        method, captions=2, block_repeats=True, sigma=2, top_p=0.9, candidates=12, semantic_weight=1
    )
    expected = generate(model, ClipFrames(frames, padding, "abc"), options, 0)
    assert generate(model.cuda(), ClipFrames(frames.cuda(), padding.cuda(), "abc"), options, 0) == expected


@pytest.mark.parametrize("diversity", [None, 0.5])
def test_a_captioner_gives_the_cpus_captions(audio_model, diversity):
    on_cpu, on_gpu = (
        Captioner.load(audio_model, device).caption(noise(), sample_rate=16_000, diversity=diversity)
        for device in ("cpu", "cuda")
    )
    assert on_gpu == on_cpu


@torch.no_grad()
def test_the_encoder_gives_the_cpus_frames():
    torch.manual_seed(0)
    encoder, (inputs, lengths) = Cnn10(), pad_clips([torch.randn(200, 64), torch.randn(130, 64)])
    for norm in encoder.modules():
        norm.momentum = 1.0  # Fresh batch norm lets the signal fade, and then any two outputs agree.
    encoder.train()(inputs, lengths)
    expected, padding = encoder.eval()(inputs, lengths)
    found = deepcopy(encoder).cuda()(inputs.cuda(), lengths.cuda())[0].cpu()
    torch.testing.assert_close(found[~padding], expected[~padding], atol=1e-4, rtol=1e-4)
