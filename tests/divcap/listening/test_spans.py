import numpy as np
import pytest

from benchmarks.generated_sounds import RATE, room_tone
from divcap import Captioner, DivcapError
from divcap.audio.reading import read_sound, read_windows
from divcap.listening.spans import SpanKind, SpanReader
from tests.support.sounds import ffmpeg, needs_ffmpeg, noise, tone, write_sound


def laid(take, *events):
    for start, samples in events:
        take[round(start * RATE) :][: len(samples)] += samples
    return take.astype(np.float32)


def times(path):
    spans = [span for span in SpanReader(path) if span.kind in (SpanKind.EVENT, SpanKind.STEADY)]
    return np.array([(span.start, span.end) for span in spans]).reshape(-1, 2)


@pytest.mark.parametrize("background", [np.zeros(40 * RATE), room_tone(40, -55), room_tone(40, -35) + 0.2])
@pytest.mark.parametrize("gain", [1, 1e-4])
def test_an_event_runs_from_its_start_to_its_end_at_any_gain(tmp_path, background, gain):
    events = (3.2, 0.5 * tone(2)), (9.5, noise(1)), (25, 0.5 * tone(0.2)), (25.6, 0.5 * tone(0.4))
    path = write_sound(tmp_path / "take.wav", gain * laid(background.copy(), *events), subtype="FLOAT")
    assert times(path) == pytest.approx(np.array([(3.2, 5.2), (9.5, 10.5), (25, 26)]), abs=0.1)


@pytest.mark.parametrize("samples", [np.zeros(1), np.zeros(20 * RATE), room_tone(5, -50), room_tone(40, -50)])
def test_silence_and_a_quiet_room_have_no_events(tmp_path, samples):
    assert {span.kind for span in SpanReader(write_sound(tmp_path / "take.wav", samples))} <= {SpanKind.FAINT}


def test_a_long_sound_is_cut_where_it_changes_and_each_span_has_its_own_samples(tmp_path):
    samples = laid(np.zeros(45 * RATE), (2, tone(5.5)), (7.5, noise(33)))
    spans = list(SpanReader(write_sound(tmp_path / "take.wav", samples)))
    assert spans[0][:2] == pytest.approx((2, 7.5), abs=0.1) and spans[-1].end == pytest.approx(40.5, abs=0.1)
    assert [span.start for span in spans[1:]] == [span.end for span in spans[:-1]]
    for span in spans:
        assert span.end - span.start <= 8.001
        assert np.array_equal(span.sound.samples, samples[round(span.start * RATE) : round(span.end * RATE)])


@pytest.mark.parametrize(("rate", "count"), [(1, 3), (100, 250), (22_050, 1), (192_000, 1000)])
def test_any_rate_and_length_can_be_searched(tmp_path, rate, count):
    path = write_sound(tmp_path / "odd.wav", noise(count / rate, rate), rate)
    assert all(len(span.sound.samples) and span.end <= count / rate for span in SpanReader(path))


PICTURE = ("-f", "lavfi", "-i", "color=s=16x16:r=5:d=12")


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
def test_times_are_a_players_when_the_track_starts_late(tmp_path, suffix):
    sound = write_sound(tmp_path / "a.wav", laid(np.zeros(5 * RATE), (1, tone(1))))
    ffmpeg(
        *PICTURE,
        "-itsoffset",
        4,
        "-i",
        sound,
        "-c:v",
        "mpeg4",
        "-c:a",
        "aac",
        video := tmp_path / f"a.{suffix}",
    )
    assert times(video) == pytest.approx(np.array([(5, 6)]), abs=0.2)
    assert read_sound(video).seconds == pytest.approx(5, abs=0.2)


@needs_ffmpeg
def test_a_gap_in_the_track_is_silence(tmp_path):
    sound = write_sound(tmp_path / "a.wav", laid(np.zeros(6 * RATE), (1, tone(1)), (4, tone(1))))
    jump = ("-af", "asetpts=PTS+gte(T\\,3)*5/TB")
    ffmpeg(*PICTURE, "-i", sound, *jump, "-c:v", "mpeg4", "-c:a", "flac", video := tmp_path / "a.mkv")
    assert times(video) == pytest.approx(np.array([(1, 2), (9, 10)]), abs=0.1)
    assert sum(window.seconds for _, window in read_windows(video, 3)) == pytest.approx(11, abs=0.05)


@needs_ffmpeg
def test_the_default_track_is_read(tmp_path):
    first, second = write_sound(tmp_path / "1.wav", noise()), write_sound(tmp_path / "2.wav", tone())
    marks = ("-disposition:a:0", "0", "-disposition:a:1", "default")
    ffmpeg(
        "-i", first, "-i", second, "-map", 0, "-map", 1, *marks, "-c:a", "flac", both := tmp_path / "a.mka"
    )
    assert np.array_equal(read_sound(both).samples, tone())


@needs_ffmpeg
def test_every_way_of_captioning_reads_the_track_that_is_asked_for(audio_model, tmp_path):
    first = write_sound(tmp_path / "1.wav", noise())
    second = write_sound(tmp_path / "2.wav", laid(np.zeros(4 * RATE), (2, tone(1))))
    both = tmp_path / "a.mka"
    ffmpeg("-i", first, "-i", second, "-map", 0, "-map", 1, "-c:a", "flac", both)
    captioner = Captioner.load(audio_model)

    def results(path, **track):
        options = {"diversity": 0.5, "n": 2, **track}
        return (
            captioner.caption(path, **options),
            captioner.caption_many([path], **options),
            [each.captions for each in captioner.describe_files([path], **options)],
            [each.captions for each in captioner.describe_files([path], window=3, **options)],
            list(captioner.caption_windows(path, **options)),
            list(captioner.caption_events(path, **options)),
        )

    assert results(both, track=2) == results(second) != results(both)
    with pytest.raises(DivcapError, match="only a file has sound tracks"):
        captioner.caption(noise(), sample_rate=RATE, track=1)
