import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from benchmarks.plain_models import PlainCnn
from divcap.errors import DivcapError
from divcap.models.caption_model import CaptionModel
from divcap.models.encoders.panns import Cnn10, Cnn14
from divcap.models.interfaces import pad_clips
from tests.support.tiny_models import DECODERS, tiny_model


def log_mels(*shape):
    return 15 * torch.randn(*shape, 64) - 30


def calibrated(kind, width):
    """Batch norm as after training, so that each layer's output is of order one."""
    torch.manual_seed(0)
    encoder = kind(width=width, dropout=0, spec_augment=False)
    with torch.no_grad():
        for norm in encoder.modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.weight.uniform_(0.5, 1.5)
                norm.bias.normal_(std=0.3)
        encoder(log_mels(2, 96), torch.tensor([96, 96]))
    return encoder.eval()


def panns_checkpoint(width=64):
    """The names and shapes in the official Cnn10 file."""

    def norm(name, size):
        parts = {
            f"{name}.{part}": torch.rand(size) for part in ("weight", "bias", "running_mean", "running_var")
        }
        return parts | {f"{name}.num_batches_tracked": torch.tensor(7)}

    state = norm("bn0", 64) | {
        "spectrogram_extractor.stft.conv_real.weight": torch.zeros(513, 1, 1024),
        "spectrogram_extractor.stft.conv_imag.weight": torch.zeros(513, 1, 1024),
        "logmel_extractor.melW": torch.zeros(513, 64),
        "fc1.weight": torch.zeros(512, 512),
        "fc1.bias": torch.zeros(512),
        "fc_audioset.weight": torch.zeros(527, 512),
        "fc_audioset.bias": torch.zeros(527),
    }
    inputs = 1
    for block in (1, 2, 3, 4):
        outputs = width << (block - 1)
        for half, reads in ((1, inputs), (2, outputs)):
            state[f"conv_block{block}.conv{half}.weight"] = torch.rand(outputs, reads, 3, 3)
            state |= norm(f"conv_block{block}.bn{half}", outputs)
        inputs = outputs
    return state


def start_from(path, **options):
    known = tiny_model()
    data = SimpleNamespace(pretrained_weights={"cnn10": path}.get)
    encoder = {"name": "cnn10", **options}
    return CaptionModel.initial(
        data, known.vocabulary, known.frequencies, encoder=encoder, decoder=DECODERS["gru"]
    )


def test_the_official_layout_loads(tmp_path):
    state = panns_checkpoint()
    torch.save({"iteration": 1, "model": state}, tmp_path / "cnn10.pth")
    model = start_from(tmp_path / "cnn10.pth")
    assert all(torch.equal(value, state[key]) for key, value in model.encoder.state_dict().items())
    assert "weights" not in model.architecture["encoder"]


@pytest.mark.parametrize("numpy_module", [b"numpy.core.", b"numpy._core."])
def test_a_checkpoint_from_the_training_script_loads(tmp_path, numpy_module):
    state, path = panns_checkpoint(2), tmp_path / "100_iterations.pth"
    sampler = {"indexes_per_class": [np.arange(3)], "queue": list(np.arange(2)), "pointers_of_classes": [0]}
    # The format of torch before 1.6, which PANNs used, is a plain pickle. That lets NumPy 1's names in too.
    torch.save({"model": state, "sampler": sampler}, path, _use_new_zipfile_serialization=False)
    path.write_bytes(re.sub(rb"numpy\._?core\.", numpy_module, path.read_bytes()))
    encoder = start_from(None, weights=str(path), width=2).encoder
    assert all(torch.equal(value, state[key]) for key, value in encoder.state_dict().items())


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (
            lambda state: {"model": state | {"conv_block5.conv1.weight": torch.zeros(1)}},
            "unexpected: 'conv_block5",
        ),
        (lambda state: {"model": {k: v for k, v in state.items() if k != "bn0.bias"}}, "missing: 'bn0.bias'"),
        (lambda state: {"model": state | {"bn0.bias": torch.zeros(3)}}, "another shape: 'bn0.bias'"),
        (lambda state: {"model": state | {3: torch.zeros(1)}}, "unexpected: '3'"),
        (lambda state: state, "no 'model' entry"),
        (lambda state: {"model": state | {"bn0.bias": np.zeros(64)}}, "another shape: 'bn0.bias'"),
        (lambda state: [1], "not a checkpoint"),
        (lambda state: {"model": state, "extra": SimpleNamespace()}, "Python objects"),
    ],
)
def test_a_wrong_checkpoint_is_refused(tmp_path, spoil, cause):
    path = tmp_path / "wrong.pth"
    torch.save(spoil(panns_checkpoint(2)), path)
    with pytest.raises(DivcapError, match=f"wrong.pth.*{cause}"):
        start_from(None, weights=str(path), width=2)


def test_absent_weights_are_an_error_unless_random_ones_are_asked_for(tmp_path):
    with pytest.raises(DivcapError, match=r"absent\.pth: no such checkpoint"):
        start_from(tmp_path / "absent.pth", width=2)
    assert start_from(tmp_path / "absent.pth", width=2, weights="random").encoder.width == 16


@pytest.mark.parametrize(
    ("kind", "width", "time"),
    [(Cnn10, 64, 211), (Cnn10, 16, 1301), (Cnn10, 64, 17), (Cnn10, 3, 70), (Cnn14, 8, 203)],
)
def test_the_frozen_encoder_equals_plain_layers(kind, width, time):
    encoder, inputs = calibrated(kind, width), log_mels(1, time)
    with torch.no_grad():
        frames, padding = encoder(inputs, torch.tensor([time]))
        expected = PlainCnn(encoder)(inputs)
    assert expected.std() > 0.1
    assert not padding.any()
    torch.testing.assert_close(frames, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize(("kind", "width"), [(Cnn10, 16), (Cnn14, 2)])
def test_frames_do_not_depend_on_the_batch(kind, width, gradients):
    encoder = calibrated(kind, width)
    clips = [log_mels(time) for time in (45, 130, 79)]
    with torch.set_grad_enabled(gradients):
        frames, padding = encoder(*pad_clips(clips))
        for index, clip in enumerate(clips):
            alone = encoder(*pad_clips([clip]))[0][0]
            torch.testing.assert_close(frames[index, ~padding[index]], alone, atol=1e-4, rtol=0)


def test_frames_follow_the_weights_when_they_change():
    encoder, inputs, lengths = calibrated(Cnn10, 16), log_mels(1, 64), torch.tensor([64])
    with torch.no_grad():
        encoder(inputs, lengths)
    encoder.train()(inputs, lengths)[0].sum().backward()
    torch.optim.AdamW(encoder.parameters(), lr=0.01, fused=True).step()
    with torch.no_grad():
        torch.testing.assert_close(
            encoder.eval()(inputs, lengths)[0], PlainCnn(encoder)(inputs), atol=1e-4, rtol=1e-5
        )


@pytest.mark.parametrize("training", [False, True])
def test_fine_tuning_reaches_every_weight(training):
    encoder = Cnn10(width=4).train(training)
    encoder(*pad_clips([log_mels(64), log_mels(40)]))[0].sum().backward()
    assert all(weight.grad.abs().sum() > 0 for weight in encoder.parameters())


@pytest.mark.parametrize("kind", [Cnn10, Cnn14])
@pytest.mark.parametrize("front_end", ["paper", "panns"])
def test_one_sample_still_gives_a_frame(kind, front_end):
    encoder = kind(width=1, front_end=front_end).eval()
    with torch.no_grad():
        frames, padding = encoder(*pad_clips([encoder.prepare(torch.ones(1))]))
    assert padding.tolist() == [[False]]
    assert frames.isfinite().all()
