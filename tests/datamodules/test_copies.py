"""A copy is the same sound after lossy coding, resampling or a gain. Another recording is not."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr

from datamodules import MixedDataModule, TableDataModule
from divcap.errors import DivcapError
from tests.support.sounds import ffmpeg, needs_ffmpeg, noise, tone, write_sound

SPLITS = ("train", "validation", "test")
NO_DRAW = {"validation_share": 0, "test_share": 0}
RATE = 16_000


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rain(seed=0):
    return noise(2, seed=seed)


def knock(seed=0):
    """A tenth of a second of sound in two seconds of digital silence."""
    return np.pad(noise(0.1, seed=seed) * np.geomspace(1, 0.01, 1_600), (8_000, 22_400))


def write_table(header, rows, name="t.csv"):
    Path(name).write_text(f"{header},caption\n" + "".join(f"{row},a sound\n" for row in rows))
    return name


def names(data):
    return [[clip.file_name for clip in data.clips(split, required=False)] for split in SPLITS]


def is_a_copy(first, second):
    """Whether training gives up `first` because the test split has `second`."""
    write_sound(Path("other.wav"), rain(seed=99))
    table = write_table("file_name,split", ["other.wav,train", f"{first},train", f"{second},test"])
    return names(TableDataModule(table=table, **NO_DRAW))[0] == ["other.wav"]


COPIES = {
    "mp3": lambda samples: write_sound(Path("b.mp3"), samples),
    "vorbis": lambda samples: write_sound(Path("b.ogg"), samples),
    "at 8 kHz": lambda samples: write_sound(Path("b.wav"), soxr.resample(samples, RATE, 8_000), 8_000),
    "at 44.1 kHz": lambda samples: write_sound(Path("b.wav"), soxr.resample(samples, RATE, 44_100), 44_100),
    "quieter": lambda samples: write_sound(Path("b.wav"), samples / 30),
    "below silence": lambda samples: write_sound(Path("b.wav"), samples / 1e5, subtype="FLOAT"),
    "delayed and padded": lambda samples: write_sound(Path("b.wav"), np.pad(samples, (1_105, 9_000))),
    "inverted": lambda samples: write_sound(Path("b.wav"), -samples),
}


@pytest.mark.parametrize("sound", [rain, knock])
@pytest.mark.parametrize("kind", COPIES)
def test_a_changed_copy_is_the_same_sound(sound, kind):
    assert is_a_copy(write_sound(Path("a.wav"), sound()), COPIES[kind](sound()))


@needs_ffmpeg
def test_stereo_that_was_mixed_to_mono_and_coded_with_a_delay_is_the_same_sound():
    write_sound(Path("a.wav"), np.stack([rain(0), rain(1)], axis=1))
    ffmpeg("-i", "a.wav", "-ac", 1, "b.aac")
    assert is_a_copy("a.wav", "b.aac")


DIFFERENT = {
    "two rains": (rain(0), rain(1)),
    "two knocks": (knock(0), knock(1)),
    "close tones": (tone(0.3, hertz=300), tone(0.3, hertz=301)),
    "high tones": (tone(0.3, hertz=4_000), tone(0.3, hertz=4_200)),
    "tones above the sketch": (tone(hertz=7_400), tone(hertz=7_700)),
    "one hum in two rooms": (tone(2, hertz=50) + rain(0) / 30, tone(2, hertz=50) + rain(1) / 30),
    "two sounds over one background": (tone(2, hertz=300) + rain() / 4, tone(2, hertz=5_000) + rain() / 4),
    "backwards": (rain(), rain()[::-1]),
    "a loop": (knock(), np.tile(np.pad(knock(), (0, 768)), 3)),
}


@pytest.mark.parametrize("pair", DIFFERENT)
def test_different_recordings_are_not_copies(pair):
    first, second = DIFFERENT[pair]
    assert not is_a_copy(write_sound(Path("a.wav"), first), write_sound(Path("b.wav"), second))


def test_real_recordings_stay_with_their_mp3s_and_apart_from_the_rest_of_their_class(real_data, capsys):
    lines = (real_data / "esc10/clips.csv").read_text().splitlines()
    for number, line in enumerate([line for line in lines if ",Rain," in line][:10]):
        samples, rate = soundfile.read(
            shutil.copy(real_data / "esc10/audio" / line.split(",")[0], f"{number}.ogg")
        )
        write_sound(Path(f"{number}.mp3"), samples, rate)
    table = write_table(
        "file_name", [f"{number}.{suffix}" for number in range(10) for suffix in ("ogg", "mp3")]
    )
    splits = [[Path(name).stem for name in split] for split in names(TableDataModule(table=table))]
    assert [len(split) for split in splits] == [16, 2, 2] and [len(set(split)) for split in splits] == [
        8,
        1,
        1,
    ]
    assert "its 20 clips hold 10 different sounds" in capsys.readouterr().err


def test_no_set_trains_on_a_copy_of_what_another_holds_out():
    for seed in range(3):
        write_sound(Path(f"{seed}.wav"), rain(seed))
    write_sound(Path("1.mp3"), rain(1))
    first = write_table("file_name,split", ["0.wav,train", "1.wav,test"], "a.csv")
    second = write_table("file_name", ["1.mp3", "2.wav"], "b.csv")
    sets = [{"table": first, "style": "a", **NO_DRAW}, {"table": second, "style": "b", **NO_DRAW}]
    assert names(MixedDataModule(sets=sets)) == [["a/0.wav", "b/2.wav"], [], ["a/1.wav"]]


def cut_clips(heading, sources):
    """A table of different sounds, one for each of `sources`."""
    for number in range(len(sources)):
        write_sound(Path(f"{number}.wav"), noise(0.01, seed=number))
    return write_table(
        f"file_name,{heading}", [f"{number}.wav,{each}" for number, each in enumerate(sources)]
    )


def sources_by_split(data, sources):
    return [{sources[int(Path(name).stem)] for name in split} for split in names(data)]


@pytest.mark.parametrize(
    "heading",
    ["source", "src_file", "fsID", "Recording ID", "sound_id", "youtube_id", "original_file", "url"],
)
def test_the_clips_of_one_recording_stay_in_one_split(heading):
    sources = [str(1_000 + number // 3) for number in range(30)]
    splits = sources_by_split(TableDataModule(table=cut_clips(heading, sources)), sources)
    assert [len(split) for split in splits] == [8, 1, 1]


def test_a_source_column_can_be_named_or_ignored():
    sources = [str(number // 3) for number in range(30)]
    named = TableDataModule(table=cut_clips("tape", sources), source_column="tape")
    assert [len(split) for split in sources_by_split(named, sources)] == [8, 1, 1]
    unused = names(TableDataModule(table="t.csv"))
    assert unused != names(named)
    assert names(TableDataModule(table=cut_clips("source", sources), group_by_source=False)) == unused
    with pytest.raises(DivcapError, match="has no column 'tape'"):
        TableDataModule(table="t.csv", source_column="tape").clips("train")


@pytest.mark.parametrize(
    ("sources", "is_mentioned"),
    [(["freesound", "bbc", "own"] * 12, True), (["esc50"] * 36, True), (["", "N/A", "unknown"] * 12, False)],
)
def test_a_source_that_names_no_recording_changes_nothing(capsys, sources, is_mentioned):
    plain = names(TableDataModule(table=cut_clips("remark", sources)))
    assert names(TableDataModule(table=cut_clips("source", sources))) == plain
    assert ("--data.source_column" in capsys.readouterr().err) == is_mentioned


@pytest.mark.parametrize("seed", range(3))
def test_a_recording_that_holds_most_of_the_clips_is_trained_on(seed):
    sources = ["long"] * 16 + ["a", "a", "b", "b"]
    data = TableDataModule(table=cut_clips("recording", sources), split_seed=seed)
    assert sources_by_split(data, sources)[0] == {"long"}


def test_training_gives_up_the_clips_of_a_held_out_recording(capsys):
    table = cut_clips("recording,split", ["a,train", "b,train", "b,test"])
    assert names(TableDataModule(table=table, **NO_DRAW)) == [["0.wav"], [], ["2.wav"]]
    assert "or their source recording: '1.wav'" in capsys.readouterr().err
