"""Files with several sound tracks."""

import numpy as np
import pytest

from divcap.audio.reading import read_sound, read_windows, sound_seconds
from divcap.errors import DivcapError
from tests.support.sounds import ffmpeg, needs_ffmpeg, tone, write_sound

pytestmark = needs_ffmpeg

LOW, HIGH = 440, 1000


@pytest.fixture
def two_tracks(tmp_path):
    """Makes a file whose first track is a low tone, and whose second is a high one that lasts longer."""

    def make(name, *options, first=None):
        low = write_sound(tmp_path / "low.wav", tone(1, hertz=LOW) if first is None else first)
        high = write_sound(tmp_path / "high.wav", tone(2, hertz=HIGH))
        ffmpeg("-i", low, "-i", high, "-map", 0, "-map", 1, *options, tmp_path / name)
        return tmp_path / name

    return make


def pitch(sound):
    return pytest.approx(np.abs(np.fft.rfft(sound.samples)).argmax() / sound.seconds, abs=5)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("broadcast.ts", "-disposition:a:0 visual_impaired -metadata:s:a language=eng"),
        ("broadcast.ts", "-metadata:s:a:0 language=qad"),
        ("film.mkv", "-disposition:a:0 default+visual_impaired"),
        ("film.mkv", "-disposition:a:0 default+comment"),
        ("film.mkv", "-metadata:s:a:0 title=Audiodescription"),
        ("film.mp4", "-disposition:a:0 default+visual_impaired+descriptions"),
        ("film.mkv", "-disposition:a:0 0 -disposition:a:1 default"),
    ],
)
def test_the_programmes_own_track_is_read(two_tracks, name, options):
    assert pitch(read_sound(two_tracks(name, *options.split()))) == HIGH


def test_a_description_is_read_if_there_is_nothing_else(two_tracks):
    assert pitch(read_sound(two_tracks("film.mkv", "-disposition:a", "visual_impaired"))) == LOW


def test_a_silent_track_is_passed_over_but_a_quiet_or_late_one_is_not(two_tracks):
    assert pitch(read_sound(two_tracks("silent.mkv", "-c:a", "ac3", first=np.zeros(16_000)))) == HIGH
    late_and_quiet = np.concatenate([np.zeros(20 * 16_000), tone(1, hertz=LOW) / 500])
    assert pitch(read_sound(two_tracks("quiet.mkv", "-c:a", "flac", first=late_and_quiet))) == LOW


def test_one_note_says_which_track_was_read_and_how_to_choose(two_tracks, capsys):
    path = two_tracks("film.mkv", "-metadata:s:a:1", "language=fre", "-metadata:s:a:1", "title=Dub\x1b[2J")
    sound_seconds(path)
    assert pitch(read_sound(path)) == LOW
    assert capsys.readouterr().err == (
        f"divcap: {path}: has 2 sound tracks, and track 1 was read. "
        "To caption another, give --track (in Python, track=) its number: 2 (fre, Dub[2J)\n"
    )


@pytest.mark.parametrize("name", ["film.mp4", "broadcast.ts", "both.ogg"])
def test_any_track_can_be_chosen(two_tracks, capsys, name):
    path = two_tracks(name)
    for number, hertz in ((1, LOW), (2, HIGH)):
        assert pitch(read_sound(path, track=number)) == hertz
        assert pitch(next(read_windows(path, 10, track=number))[1]) == hertz
        assert sound_seconds(path, track=number) == pytest.approx(number, abs=0.2)
    assert capsys.readouterr().err == ""


def test_a_track_that_is_not_there_is_refused(two_tracks, tmp_path):
    with pytest.raises(DivcapError, match=r"film.mkv: has no sound track 3; it has only these: 1, 2"):
        read_sound(two_tracks("film.mkv"), track=3)
    assert pitch(read_sound(tmp_path / "low.wav", track=1)) == LOW
    with pytest.raises(DivcapError, match=r"low.wav: has no sound track 2; it has only one"):
        read_sound(tmp_path / "low.wav", track=2)
    for number in (0, -1, "2", 1.5):
        with pytest.raises(DivcapError, match="counted from 1"):
            read_sound(tmp_path / "low.wav", track=number)
