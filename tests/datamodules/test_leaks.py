"""No sound is both trained on and held out."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from datamodules import ClothoDataModule, LabelTableDataModule, MixedDataModule, TableDataModule
from divcap.errors import DivcapError
from tests.support.sounds import noise, write_sound

SPLITS = ("train", "validation", "test")
NO_DRAW = {"validation_share": 0, "test_share": 0}


@pytest.fixture(autouse=True)
def sounds(tmp_path, monkeypatch):
    """Ten sounds, each as N.wav and as copies/N.flac."""
    monkeypatch.chdir(tmp_path)
    for number in range(10):
        for name in (f"{number}.wav", f"copies/{number}.flac"):
            write_sound(Path(name), noise(0.01, seed=number))


def table(name, *rows):
    """A row is a file, and perhaps a split after a comma."""
    Path(name).write_text("caption,file_name,split\n" + "".join(f"a hiss,{row}\n" for row in rows))
    return name


def heard(data):
    """The sounds in each split, as a string of their numbers."""
    clips = (data.clips(split, required=False) for split in SPLITS)
    return ["".join(sorted(Path(clip.file_name).stem for clip in each)) for each in clips]


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_split_keeps_copies_together(seed):
    names = [name for number in range(10) for name in (f"{number}.wav", f"copies/{number}.flac")]
    splits = heard(TableDataModule(table=table("t.csv", *names), split_seed=seed))
    assert list(map(len, splits)) == [16, 2, 2] and [len(set(each)) for each in splits] == [8, 1, 1]
    assert len(set("".join(splits))) == 10


def test_frames_are_known_by_their_content_too():
    for number in range(3):
        np.save(f"{number}.npy", np.full((2, 2), number % 2))
    data = TableDataModule(table=table("t.csv", "0,train", "1,train", "2,test"), input="frames", **NO_DRAW)
    assert heard(data) == ["1", "", "2"]


@pytest.mark.parametrize("merge", [False, True])
def test_given_splits_lose_their_shared_sounds_from_training(capsys, merge):
    data = TableDataModule(
        table=table("all.csv", *(f"{number}.wav" for number in range(10))),
        validation_table=table("v.csv", "./7.wav", "8.wav"),
        test_table=table("t.csv", "copies/8.flac", Path("9.wav").resolve()),
        merge_splits=merge,
    )
    assert heard(data) == (["01234567", "", "89"] if merge else ["0123456", "7", "89"])
    notes = capsys.readouterr().err
    assert "3 of 10 train clips are left out" in notes and "1 of 2 validation clips" in notes


def test_a_changed_file_is_read_again():
    rows = table("t.csv", "0.wav,train", "1.wav,train", "2.wav,test")
    assert heard(TableDataModule(table=rows, **NO_DRAW))[0] == "01"
    shutil.copy("copies/2.flac", "1.wav")
    assert heard(TableDataModule(table=rows, **NO_DRAW))[0] == "0"


def test_nothing_left_to_train_on_is_refused():
    with pytest.raises(DivcapError, match="no train clip is left, because a held-out split has"):
        TableDataModule(table=table("t.csv", "0.wav", "1.wav"), test_table="t.csv").clips("train")


def test_two_files_of_silence_are_no_copies():
    for name in ("0.wav", "1.wav"):
        write_sound(Path(name), np.zeros(80))
    assert heard(TableDataModule(table=table("t.csv", "0.wav,train", "1.wav,test"))) == ["0", "", "1"]


def test_a_file_that_is_spelled_in_several_ways_is_one_clip():
    Path("t.csv").write_text(f"file,caption\n./0.wav,one\n0.wav,two\n{Path.cwd()}/0.wav,three\n")
    (clip,) = TableDataModule(table="t.csv").clips("train")
    assert clip.captions == ("one", "two", "three")


def test_no_set_trains_on_what_another_holds_out():
    first = table("a.csv", "0.wav,train", "1.wav,train", "2.wav,val", "3.wav,test")
    second = table("b.csv", "copies/2.flac,train", "copies/3.flac,train", "4.wav,train", "copies/0.flac,test")
    sets = [{"table": name, "style": name, **NO_DRAW} for name in (first, second)]
    assert heard(MixedDataModule(sets=sets)) == ["14", "2", "03"]


def test_a_labelled_clip_is_known_by_its_name(real_data):
    Path("labels.csv").write_text("file_name,tag_1\n0,Dog\n1,Rain\n")
    rows = table("t.csv", "0,train", "1,train", "1,test")
    assert heard(LabelTableDataModule(table=rows, labels="labels.csv", root=real_data)) == ["0", "", "1"]


@pytest.mark.parametrize("options", [{"test_split": "development"}, {"train_split": "validation"}])
def test_clotho_does_not_train_on_a_held_out_split(options):
    with pytest.raises(DivcapError, match="cannot be both trained on and held out"):
        ClothoDataModule(download=False, **options).clips("train")


@pytest.mark.parametrize(
    ("marks", "splits"),
    [
        (["train", "Dev", "test"], ["0", "1", "2"]),
        (["development", "training", "eval"], ["1", "0", "2"]),
        (["dev", "val", "test"], ["0", "1", "2"]),
    ],
)
def test_dev_means_training_only_where_nothing_else_does(marks, splits):
    column = table("column.csv", *(f"{number}.wav,{mark}" for number, mark in enumerate(marks)))
    assert heard(TableDataModule(table=column)) == splits
    moved = [write_sound(Path(f"{mark}/{n}.wav"), noise(0.01, seed=n)) for n, mark in enumerate(marks)]
    assert heard(TableDataModule(table=table("folders.csv", *moved))) == splits
