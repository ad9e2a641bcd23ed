import numpy as np
import pytest

from divcap.audio.reading import read_sound
from divcap.audio.sound import Sound
from divcap.errors import DivcapError
from tests.support.sounds import noise, tone, write_sound


def test_arrays_of_any_type_and_layout_equal_the_file(tmp_path):
    stereo = np.stack([noise(), tone()], axis=1)
    expected = read_sound(write_sound(tmp_path / "clip.wav", stereo)).digest()
    steps = (stereo * 32768).astype(np.int16)
    for array in (
        stereo,
        stereo.T,
        stereo.astype(float),
        steps,
        steps.astype(np.int32) << 16,
        steps.tolist(),
    ):
        assert Sound.from_array(array, 16_000).digest() == expected


def test_unsigned_samples_are_centred():
    assert Sound.from_array(np.array([0, 128, 192], np.uint8), 8000).samples.tolist() == [-1, 0, 0.5]


def test_the_digest_depends_on_samples_and_rate():
    sounds = [Sound(noise(), 16_000), Sound(noise(), 8000), Sound(noise(seed=1), 16_000)]
    assert len({sound.digest() for sound in sounds}) == 3


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
def test_resampling_equals_librosa(rate):
    import librosa

    samples = noise(0.3, rate)[:-1]
    expected = librosa.resample(samples, orig_sr=rate, target_sr=44_100)
    np.testing.assert_allclose(Sound(samples, rate).resampled(44_100), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "rate", "cause"),
    [
        ([], 8000, "no samples"),
        (np.zeros((2, 2, 2)), 8000, "one axis"),
        (["a"], 8000, "integers or floats"),
        ([[0.1], [0.1, 0.2]], 8000, "not an array"),
        ([np.nan], 8000, "NaN"),
        ([0.1], 0, "sample rate"),
        ([0.1], 44.1, "sample rate"),
        ([0.1], "8000", "sample rate"),
    ],
)
def test_bad_arrays(array, rate, cause):
    with pytest.raises(DivcapError, match=cause):
        Sound.from_array(array, rate)
