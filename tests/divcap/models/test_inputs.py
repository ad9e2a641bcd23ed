from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
import torch

from divcap.errors import DivcapError
from divcap.models.encoders.panns import Cnn10
from divcap.models.encoders.precomputed import PrecomputedEncoder, read_frames
from divcap.models.encoders.tags import TagEncoder
from divcap.models.inputs import content_digest, prepare_content, read_content
from divcap.models.interfaces import pad_clips


def test_sound_is_resampled_and_known_by_its_content(tmp_path):
    samples = np.random.default_rng(0).uniform(-0.5, 0.5, 22_050)
    for name, content in {"a.wav": samples, "b.wav": samples, "c.wav": -samples}.items():
        soundfile.write(tmp_path / name, content, 22_050)
    encoder = Cnn10(width=1)
    a, b, c = (read_content(tmp_path / f"{name}.wav", encoder) for name in "abc")
    assert prepare_content(a, encoder).shape == (44_100 // 512 + 1, 64)
    assert content_digest(a) == content_digest(b) != content_digest(c)


def test_tags_come_from_the_training_clips_and_any_number_can_be_read():
    options, _ = TagEncoder.initial(
        SimpleNamespace(training_sources=lambda: [("rain", "dog"), ("dog",)]), width=4
    )
    encoder = TagEncoder(**options)
    clips = [prepare_content(tags, encoder) for tags in [("rain", "kazoo"), ("dog",) * 11]]
    assert clips[0].tolist() == [2, 0]
    frames, padding = encoder(*pad_clips(clips))
    assert frames.shape == (2, 11, 4)
    assert (~padding).sum(dim=1).tolist() == [2, 11]
    with pytest.raises(DivcapError, match="knows 'dog', 'rain'"):
        encoder.check(["kazoo"])


@pytest.mark.parametrize(
    ("dtype", "is_large"),
    [("<f2", False), (">f4", False), ("<f8", False), ("i1", False), ("<f2", True), (">f4", True)],
)
def test_frames_of_any_number_type_and_order_are_read(tmp_path, dtype, is_large):
    values = np.arange(12, dtype="i1").reshape(4, 3)
    if is_large:  # A file of 16 MiB or more is mapped, and not read.
        values = np.tile(values, (2**10, 2**11 // np.dtype(dtype).itemsize))
    np.save(tmp_path / "clip.npy", np.asfortranarray(values.astype(dtype)))
    options, _ = PrecomputedEncoder.initial(SimpleNamespace(training_sources=lambda: [tmp_path / "clip.npy"]))
    encoder = PrecomputedEncoder(**options)
    frames = prepare_content(read_content(tmp_path / "clip.npy", encoder), encoder)
    torch.testing.assert_close(frames, torch.tensor(values, dtype=torch.float32))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(3), "shaped"),
        (np.zeros((0, 3)), "shaped"),
        (np.zeros((3, 0)), "shaped"),
        (np.zeros((2, 4)), "has 4 channels, and the model reads 3"),
        (np.full((2, 3), np.nan), "not finite"),
        (np.full((2, 3), 1e300), "not finite"),
        (np.full((2, 3), "a"), "expected numbers"),
        (np.full((2, 3), None), "not a readable"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_frames_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(DivcapError, match=f"bad.npy.*{cause}"):
        read_frames(tmp_path / "bad.npy", 3)


def test_a_cut_off_array_is_refused(tmp_path):
    path = tmp_path / "cut.npy"
    np.save(path, np.zeros((50, 3)))
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(DivcapError, match=r"cut\.npy: not a readable"):
        read_frames(path)
