"""A damaged packet is skipped with a note, and what follows it keeps its time."""

from pathlib import Path

import av
import numpy as np
import pytest

from divcap.audio.reading import read_sound, read_windows
from divcap.errors import DivcapError
from tests.support.sounds import ffmpeg, needs_ffmpeg, noise, tone, write_sound

CASE = Path(__file__).parents[2] / "cases" / "one-bad-packet"
RATE = 48_000
TS_PACKET = 188
CODECS = {
    "ac3.mkv": "ac3",
    "aac.mkv": "aac",
    "alac.m4a": "alac",
    "clip.flac": "flac",
    "clip.ogg": "libvorbis",
    "clip.opus": "libopus",
    "clip.mp3": "libmp3lame",
    "aac.ts": "aac",
    "ac3.ts": "ac3",
    "mp2.ts": "mp2",
}


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    """A folder with each form of five seconds of faint noise, followed by a loud tone."""
    folder = tmp_path_factory.mktemp("intact")
    source = write_sound(folder / "in.wav", np.concatenate([noise(5, RATE) / 20, tone(1, RATE)]), RATE)
    outputs = []
    for name, codec in CODECS.items():
        outputs += ["-c:a", codec, folder / name]
    ffmpeg("-i", source, *outputs)
    return folder


def on_the_clock(path):
    return np.concatenate([sound.samples for _, sound in read_windows(path, 2)])


def start_of_the_tone(path):
    after_the_damage = 4 * RATE
    return (after_the_damage + np.argmax(np.abs(on_the_clock(path)[after_the_damage:]) > 0.3)) / RATE


def packets(path):
    """Each one's place in the file, and its bytes."""
    with av.open(str(path)) as container:
        return [(packet.pos, bytes(packet)) for packet in container.demux(audio=0) if packet.size]


def zeroed(content, packet):
    start = content.index(packet[:64])
    return content[:start] + bytes(len(packet)) + content[start + len(packet) :]


def assert_is_noted_once(path, capsys):
    (line,) = [line for line in capsys.readouterr().err.splitlines() if line.startswith("divcap: ")]
    assert str(path) in line and "skipped" in line


def test_the_rest_of_a_video_is_read_in_its_place(tmp_path, capsys):
    path = tmp_path / "clip.mp4"
    path.write_bytes((CASE / "clip.mp4").read_bytes())
    np.testing.assert_allclose(on_the_clock(path), on_the_clock(CASE / "intact.mp4"), atol=0.02)
    assert read_sound(path).seconds == pytest.approx(17.98, abs=0.01)
    assert capsys.readouterr().err == f"divcap: {path}: skipped a damaged packet at 0:05, and read the rest\n"


@needs_ffmpeg
@pytest.mark.parametrize("name", ["ac3.mkv", "aac.mkv", "alac.m4a", "clip.flac", "clip.ogg", "clip.opus"])
def test_a_zeroed_packet_is_skipped(intact, tmp_path, capsys, name):
    whole = packets(intact / name)
    _, packet = whole[len(whole) // 3]
    path = tmp_path / name
    path.write_bytes(zeroed((intact / name).read_bytes(), packet))
    assert start_of_the_tone(path) == pytest.approx(start_of_the_tone(intact / name), abs=0.025)
    assert_is_noted_once(path, capsys)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["aac.ts", "ac3.ts", "mp2.ts"])
@pytest.mark.parametrize("offset", [0, TS_PACKET], ids=["with a header", "without"])
def test_a_lost_packet_of_a_transport_stream_is_skipped(intact, tmp_path, capsys, name, offset):
    places = [place for place, _ in packets(intact / name) if place is not None]
    start = places[len(places) // 3] + offset
    content = (intact / name).read_bytes()
    path = tmp_path / name
    path.write_bytes(content[:start] + content[start + TS_PACKET :])
    assert start_of_the_tone(path) == pytest.approx(start_of_the_tone(intact / name), abs=0.005)
    assert_is_noted_once(path, capsys)


@needs_ffmpeg
def test_an_mp3_is_read_past_a_hole(intact, tmp_path, capsys):
    content = (intact / "clip.mp3").read_bytes()
    path = tmp_path / "clip.mp3"
    path.write_bytes(content[:20_000] + bytes(2048) + content[22_048:])
    assert 5.6 < read_sound(path).seconds < 6
    assert_is_noted_once(path, capsys)


@needs_ffmpeg
def test_damage_to_the_last_page_of_an_ogg_file_is_noted_but_an_appended_tag_is_not(intact, tmp_path, capsys):
    content = (intact / "clip.ogg").read_bytes()
    path = tmp_path / "clip.ogg"
    path.write_bytes(content + b"TAG" + bytes(125))
    assert read_sound(path).digest() == read_sound(intact / "clip.ogg").digest()
    path.write_bytes(content[:-10] + b"0123456789")
    assert read_sound(path).seconds > 4.5
    assert_is_noted_once(path, capsys)


@needs_ffmpeg
def test_intact_files_get_no_note(intact, capsys):
    for name in CODECS:
        assert start_of_the_tone(intact / name) == pytest.approx(5, abs=0.05)
    assert capsys.readouterr().err == ""


@needs_ffmpeg
def test_a_file_that_is_largely_damaged_is_refused(intact, tmp_path):
    content = (intact / "ac3.mkv").read_bytes()
    for _, packet in packets(intact / "ac3.mkv")[20:120]:
        content = zeroed(content, packet)
    (tmp_path / "ruin.mkv").write_bytes(content)
    with pytest.raises(DivcapError, match=r"ruin.mkv: the file is damaged.*100 of \d+ packets"):
        read_sound(tmp_path / "ruin.mkv")


@needs_ffmpeg
@pytest.mark.parametrize("timestamps", ["PTS+gte(T,2)/TB", "PTS-gte(T,2)*0.01/TB"], ids=["pause", "overlap"])
def test_opus_with_uneven_timestamps_is_not_called_damaged(intact, tmp_path, timestamps):
    ffmpeg("-i", intact / "in.wav", "-af", f"asetpts='{timestamps}'", tmp_path / "uneven.opus")
    assert read_sound(tmp_path / "uneven.opus").seconds >= 5.95
