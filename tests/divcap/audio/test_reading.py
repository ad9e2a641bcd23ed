import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from divcap.audio.reading import Sound, read_sound, read_windows, sound_seconds
from divcap.errors import DivcapError
from tests.support.sounds import ffmpeg, needs_ffmpeg, noise, tone, write_sound

CASES = Path(__file__).parents[2] / "cases"


def assert_is_the_tone(sound, seconds=1.0):
    assert sound.seconds == pytest.approx(seconds, abs=0.15)
    assert np.abs(np.fft.rfft(sound.samples)).argmax() / sound.seconds == pytest.approx(440, abs=2)
    assert sound.samples.std() == pytest.approx(0.5 / 2**0.5, rel=0.12)


def assert_refused(path, cause):
    before = path.read_bytes()
    with pytest.raises(DivcapError, match=cause) as caught:
        read_sound(path)
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("suffix", "form"),
    [
        *((".wav", {"subtype": depth}) for depth in ("PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        *((".wav", {"format": container}) for container in ("WAVEX", "RF64", "FLAC")),
        (".wav", {"endian": "BIG"}),
        (".flac", {"subtype": "PCM_24"}),
        (".aiff", {"subtype": "FLOAT"}),
        (".bin", {"format": "WAV"}),
        *((suffix, {}) for suffix in (".WAV", ".flac", ".aiff", ".w64", ".au", ".caf")),
    ],
    ids=str,
)
def test_lossless_forms_give_the_same_samples(tmp_path, suffix, form):
    sound = read_sound(write_sound(tmp_path / f"clip{suffix}", tone(), **form))
    assert (sound.rate, sound.samples.dtype) == (16_000, np.float32)
    np.testing.assert_array_equal(sound.samples, tone())


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *((".wav", codec) for codec in ("PCM_U8", "ULAW", "ALAW", "IMA_ADPCM", "MS_ADPCM")),
        (".ogg", "VORBIS"),
        (".ogg", "OPUS"),
        (".mp3", "MPEG_LAYER_III"),
    ],
)
def test_lossy_forms(tmp_path, suffix, codec):
    assert_is_the_tone(read_sound(write_sound(tmp_path / f"clip{suffix}", tone(), subtype=codec)))


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (22_050, 2), (48_000, 6), (192_000, 32)])
def test_channels_are_averaged_at_any_rate(tmp_path, rate, channels):
    frames = np.stack([noise(0.1, rate, seed) for seed in range(channels)], axis=1)
    sound = read_sound(write_sound(tmp_path / "clip.wav", frames, rate))
    assert sound.rate == rate
    np.testing.assert_allclose(sound.samples, frames.mean(axis=1), atol=1e-7)


@pytest.mark.parametrize("samples", [[0.25], [0.0] * 800])
def test_one_sample_and_silence_are_sounds(tmp_path, samples):
    assert read_sound(write_sound(tmp_path / "clip.wav", samples)).samples.tolist() == samples


@needs_ffmpeg
@pytest.mark.parametrize("name", ["-clip: one.m4a", "clip.aac", "video.mp4", "video.mkv"])
def test_m4a_and_video_need_no_other_program(tmp_path, monkeypatch, name):
    picture = []
    if name.startswith("video"):
        picture = ["-f", "lavfi", "-i", "color=size=32x32:duration=1", "-c:v", "mpeg4"]
    ffmpeg("-i", write_sound(tmp_path / "in.wav", tone()), *picture, "-c:a", "aac", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    assert_is_the_tone(read_sound((tmp_path / name).relative_to(tmp_path)))


@needs_ffmpeg
def test_a_video_without_sound_says_so(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=size=32x32:duration=1", "-c:v", "mpeg4", tmp_path / "mute.mp4")
    assert_refused(tmp_path / "mute.mp4", "no sound track")


@needs_ffmpeg
@pytest.mark.parametrize("suffix", [".m4a", ".mka", ".webm"])
def test_a_cut_m4a_or_matroska_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"clip{suffix}"
    ffmpeg("-i", write_sound(tmp_path / "in.wav", noise(3)), "-movflags", "faststart", path)
    path.write_bytes(path.read_bytes()[:-5000])
    assert_refused(path, "truncated")


@needs_ffmpeg
def test_a_playlist_does_not_bring_in_another_file(tmp_path):
    other = write_sound(tmp_path / "other.wav", tone())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.wav\n")
    ffmpeg("-i", other, tmp_path / "list.m3u8", tmp_path / "list.mpd")
    for name in ("list.mp4", "list.m3u8", "list.mpd"):
        assert_refused(tmp_path / name, "not a sound file")


@needs_ffmpeg
@pytest.mark.filterwarnings("error")
def test_whatever_ffmpeg_decodes_is_sound(tmp_path):
    names = [
        f"clip.{suffix}" for suffix in ("ac3", "eac3", "mp2", "ts", "mts", "wv", "tta", "flv", "nut", "m4a")
    ]
    # Tags that are not UTF-8 stop PyAV before version 19.
    outputs = [each for name in names for each in ("-metadata", "title=caf\udce9", tmp_path / name)]
    ffmpeg("-i", write_sound(tmp_path / "in.wav", tone(2, 44_100), 44_100), *outputs)
    for name in names:
        assert_is_the_tone(read_sound(tmp_path / name), 2)
        assert sound_seconds(tmp_path / name) == pytest.approx(2, abs=0.1)


@needs_ffmpeg
def test_a_broadcast_may_start_and_stop_inside_a_frame(tmp_path, capsys):
    paths = [tmp_path / f"clip.{suffix}" for suffix in ("ts", "aac", "ac3")]
    ffmpeg("-i", write_sound(tmp_path / "in.wav", noise(3, 48_000), 48_000), *paths)
    for path in paths:
        path.write_bytes(path.read_bytes()[1000:-777])
        assert 2.5 < read_sound(path).seconds < 3
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("case", "seconds"), [("mp3-changes-format/joined.mp3", 4), ("sound-called-damaged/take.ac3", 1)]
)
def test_other_peoples_files(case, seconds):
    assert read_sound(CASES / case).seconds == pytest.approx(seconds, abs=0.15)


@needs_ffmpeg
@pytest.mark.parametrize("second", [("-ac", 2), ("-ar", 22_050)], ids=str)
def test_an_mp3_may_change_its_rate_or_channels(tmp_path, second):
    source = write_sound(tmp_path / "in.wav", tone(1, 44_100), 44_100)
    parts = [ffmpeg("-i", source, *form, "-b:a", "64k", "-f", "mp3", "pipe:1") for form in ((), second)]
    (tmp_path / "joined.mp3").write_bytes(b"".join(parts))
    assert read_sound(tmp_path / "joined.mp3").seconds == pytest.approx(2, abs=0.2)


@needs_ffmpeg
@pytest.mark.parametrize("form", ["wav", "w64", "au", "flac", "mp3"])
def test_files_saved_from_a_pipe_state_no_length(tmp_path, form):
    path = tmp_path / f"piped.{form}"
    path.write_bytes(ffmpeg("-i", write_sound(tmp_path / "in.wav", tone()), "-f", form, "pipe:1"))
    assert_is_the_tone(read_sound(path))
    assert sound_seconds(path) == read_sound(path).seconds


@pytest.mark.parametrize(
    ("suffix", "between"), [(".mp3", b""), (".mp3", b"ID3\3\0\0\0\0\0\x20" + bytes(32)), (".ogg", b"")]
)
def test_joined_files_are_read_to_the_end(tmp_path, suffix, between):
    parts = [write_sound(tmp_path / f"{seed}{suffix}", noise(2, seed=seed)).read_bytes() for seed in (0, 1)]
    path = tmp_path / f"joined{suffix}"
    path.write_bytes(between.join(parts))
    assert read_sound(path).seconds == pytest.approx(4, abs=0.3)


def test_vorbis_inside_wav_gives_the_samples_of_its_ogg_file():
    folder = CASES / "ogg-inside-wav"
    assert read_sound(folder / "hit.wav").digest() == read_sound(folder / "hit.ogg").digest()


@pytest.mark.parametrize(("tag", "cause"), [(0x6750, "Vorbis inside WAV"), (0x1234, "format tag 0x1234")])
def test_a_wav_in_a_codec_that_cannot_be_decoded_says_so(tmp_path, tag, cause):
    path = write_sound(tmp_path / "clip.wav", tone())
    content = path.read_bytes()
    path.write_bytes(content[:20] + tag.to_bytes(2, "little") + content[22:])
    assert_refused(path, cause)


def test_cover_art_after_an_mp3_is_not_sound(tmp_path):
    path = write_sound(tmp_path / "clip.mp3", noise(2))
    plain = read_sound(path)
    path.write_bytes(path.read_bytes() + b"APETAGEX" + np.random.default_rng(0).bytes(40_000))
    assert read_sound(path).digest() == plain.digest()


def with_short_header(path, kept, **form):
    """Ten seconds of samples under the header that the file had after `kept` seconds."""
    samples = np.stack([noise(10), noise(10, seed=1)], axis=1)
    header_size = write_sound(path, samples[:0], **form).stat().st_size
    header = write_sound(path, samples[: kept * 16_000], **form).read_bytes()[:header_size]
    whole = read_sound(write_sound(path, samples, **form))
    path.write_bytes(header + path.read_bytes()[header_size:])
    return whole


@pytest.mark.parametrize("kept", [0, 1])
@pytest.mark.parametrize(
    "form",
    [
        *({"subtype": depth} for depth in ("PCM_U8", "PCM_16", "PCM_24", "FLOAT")),
        *({"format": container} for container in ("WAVEX", "RF64", "W64")),
    ],
    ids=str,
)
def test_a_wav_that_its_recorder_never_finished_is_read_whole(tmp_path, kept, form):
    whole = with_short_header(path := tmp_path / "crashed.wav", kept, **form)
    assert (read_sound(path).digest(), sound_seconds(path)) == (whole.digest(), 10)
    path.write_bytes(path.read_bytes() + b"\1")  # It stopped inside a sample.
    # Before PyAV 18, that costs the last packet.
    np.testing.assert_array_equal(read_sound(path).samples[:156_000], whole.samples[:156_000])


@pytest.mark.parametrize("suffix", [".aiff", ".au", ".wav"])
def test_other_forms_with_a_short_header_say_so(tmp_path, suffix):
    with_short_header(tmp_path / f"crashed{suffix}", 1, endian="BIG")
    assert_refused(tmp_path / f"crashed{suffix}", "more sound than its header says")


def test_wavs_joined_end_to_end_say_so(tmp_path):
    path = write_sound(tmp_path / "clip.wav", tone())
    path.write_bytes(path.read_bytes() * 2)
    assert_refused(path, "joined end to end")


@pytest.mark.parametrize("start", [b"iXML\x88\x13\0\0", b"ID3\3", b"LIST\xff\xff\xff\0", b""])
def test_chunks_tags_and_padding_after_the_samples_are_not_sound(tmp_path, start):
    path = write_sound(tmp_path / "clip.wav", tone())
    path.write_bytes(path.read_bytes() + start + (b"x" if start else b"\0") * 5000)
    np.testing.assert_array_equal(read_sound(path).samples, tone())


@pytest.mark.parametrize("gain", [-1, -0.8])
def test_opposed_channels_are_heard_as_one_of_them(tmp_path, gain):
    frames = np.stack([noise(20), gain * noise(20)], axis=1)
    path = write_sound(tmp_path / "opposed.wav", frames, subtype="FLOAT")
    windows = np.concatenate([sound.samples for _, sound in read_windows(path, 5)])
    for samples in (read_sound(path).samples, Sound.from_array(frames, 16_000).samples, windows):
        np.testing.assert_array_equal(samples, noise(20))


def test_a_short_opposed_stretch_or_a_dead_channel_is_still_averaged(tmp_path):
    for right in (np.concatenate([-noise(30)[:160_000], noise(30)[160_000:]]), np.zeros(480_000, "f")):
        path = write_sound(tmp_path / "clip.wav", np.stack([noise(30), right], axis=1))
        np.testing.assert_array_equal(read_sound(path).samples, (noise(30) + right) / 2)


def test_wav_and_ogg_do_not_load_pyav(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "divcap.audio.libav", None)
    for suffix in (".wav", ".ogg", ".flac"):
        assert_is_the_tone(read_sound(write_sound(tmp_path / f"clip{suffix}", tone())))


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac", ".ogg", ".mp3", ".rf64", ".w64", ".au"])
def test_a_cut_file_is_refused(tmp_path, suffix):
    path = write_sound(tmp_path / f"clip{suffix}", noise(3))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert_refused(path, "truncated")


@pytest.mark.parametrize(("content", "cause"), [(b"", "empty"), (b"<html>Not found</html>", "not a sound")])
def test_what_is_not_sound_is_refused(tmp_path, content, cause):
    (tmp_path / "clip.wav").write_bytes(content)
    assert_refused(tmp_path / "clip.wav", cause)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [([], "no samples"), ([0, np.nan], "NaN"), ([-np.inf], "infinite"), ([1e30], "beyond")],
)
def test_unusable_samples_are_refused(tmp_path, samples, cause):
    assert_refused(write_sound(tmp_path / "clip.wav", np.array(samples), subtype="FLOAT"), cause)


def test_paths_that_are_not_files(tmp_path):
    os.mkfifo(tmp_path / "pipe.wav")
    for name, cause in {"absent.wav": "No such file", ".": "a folder", "pipe.wav": "a pipe"}.items():
        with pytest.raises(DivcapError, match=cause):
            read_sound(tmp_path / name)


def test_limits_are_refused_from_the_header(tmp_path, monkeypatch):
    assert read_sound(write_sound(tmp_path / "most.wav", np.zeros(18_000), 10)).seconds == 1800
    monkeypatch.setattr(soundfile.SoundFile, "read", lambda *_, **__: pytest.fail("the file was decoded"))
    assert_refused(write_sound(tmp_path / "long.wav", np.zeros(18_001), 10), "longer than 30 minutes")
    assert_refused(write_sound(tmp_path / "fast.wav", np.zeros(10), 4_000_000), "sample rate")


@pytest.mark.parametrize(
    ("seconds", "lengths"),
    [(3, [3]), (10, [10]), (12, [12]), (13, [10, 3]), (40, [10] * 4), (41, [10, 10, 10, 11])],
)
def test_windows_cover_the_recording_once(tmp_path, seconds, lengths):
    starts, sounds = zip(*read_windows(write_sound(tmp_path / "long.wav", noise(seconds)), 10), strict=True)
    assert [sound.seconds for sound in sounds] == lengths
    assert list(starts) == [10 * index for index in range(len(lengths))]
    np.testing.assert_array_equal(np.concatenate([sound.samples for sound in sounds]), noise(seconds))


def test_a_long_mp3_does_not_click_between_blocks(tmp_path):
    path = write_sound(tmp_path / "clip.mp3", noise(20))
    in_one_piece, _ = soundfile.read(path, dtype="float32")
    np.testing.assert_allclose(read_sound(path).samples, in_one_piece, atol=1e-6)


def test_the_memory_of_windows_does_not_grow(tmp_path):
    def peak(seconds):
        path = write_sound(tmp_path / "long.wav", np.zeros(seconds * 16_000, np.int16))
        tracemalloc.start()
        try:
            assert sum(sound.seconds for _, sound in read_windows(path, 10)) == seconds
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) < 1.2 * peak(120)


@pytest.mark.parametrize("seconds", [0, -1, 0.01, 1801, float("nan")])
def test_window_limits(tmp_path, seconds):
    with pytest.raises(DivcapError, match="a window must last"):
        next(read_windows(write_sound(tmp_path / "clip.wav", tone()), seconds))


@pytest.mark.parametrize("suffix", [".wav", ".aiff", ".flac", ".ogg", ".mp3", ".w64", ".au"])
def test_random_damage_gives_finite_samples_or_a_message(tmp_path, suffix):
    path = write_sound(tmp_path / f"clip{suffix}", noise(0.3))
    whole, rng, refusals = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(100):
        damaged = whole[: rng.choice([len(whole), rng.integers(1, len(whole))])].copy()
        damaged[rng.integers(min(len(damaged), 80), size=2)] = rng.integers(256, size=2)
        path.write_bytes(damaged.tobytes())
        try:
            assert np.isfinite(read_sound(path).samples).all()
        except DivcapError as error:
            assert str(path) in str(error)
            refusals += 1
    assert refusals > 10


def test_joined_ogg_files_that_differ_in_channels_say_so(tmp_path):
    mono = write_sound(tmp_path / "mono.ogg", noise(2)).read_bytes()
    stereo = write_sound(tmp_path / "stereo.ogg", np.stack([noise(2), tone(2)], axis=1)).read_bytes()
    (tmp_path / "joined.ogg").write_bytes(mono + stereo)
    assert_refused(tmp_path / "joined.ogg", "differ in channels")


@needs_ffmpeg
def test_a_sound_track_in_an_unknown_codec_says_so(tmp_path):
    path = tmp_path / "film.mkv"
    ffmpeg("-i", write_sound(tmp_path / "in.wav", tone()), "-c:a", "aac", path)
    path.write_bytes(path.read_bytes().replace(b"A_AAC", b"A_NEW"))
    assert_refused(path, "a codec that FFmpeg cannot decode")
