"""The record by which a later test knows what a model was trained on."""

import shutil
from pathlib import Path

import pytest

from datamodules import TableDataModule
from datamodules.clips import Clip
from datamodules.trained_sounds import copy_record_into, record_trained_sounds, trained_sounds
from divcap.audio.reading import read_sound
from divcap.errors import DivcapError
from tests.support.sounds import noise, write_sound


@pytest.fixture(autouse=True)
def sounds(tmp_path, monkeypatch):
    """Four sounds, each as N.wav and as N.mp3."""
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        write_sound(Path(f"{number}.wav"), noise(seed=number))
        write_sound(Path(f"{number}.mp3"), noise(seed=number))


def train(stage, name, start=None):
    record_trained_sounds(Path(stage), [Clip(name, ("a hiss",), Path(name))], Path("cache"), start)
    Path(stage, "model").mkdir()


def left_to_test(model, suffix="mp3"):
    Path("t.csv").write_text("file_name,caption\n" + "".join(f"{n}.{suffix},a hiss\n" for n in range(4)))
    data = TableDataModule(table="t.csv", test_only=True)
    data.never_test_on(trained_sounds(model))
    return "".join(Path(clip.file_name).stem for clip in data.clips("test"))


def test_a_lossy_copy_of_a_trained_sound_is_not_tested_on():
    train("run/mle", "0.wav")
    assert left_to_test("run/mle/model") == "123"


def test_nor_is_it_validated_on():
    train("run/mle", "0.wav")
    Path("t.csv").write_text(
        "file_name,caption,split\n0.mp3,a,val\n1.mp3,a,val\n2.mp3,a,test\n3.mp3,a,train\n"
    )
    data = TableDataModule(table="t.csv")
    data.never_test_on(trained_sounds("run/mle/model"))
    assert [clip.file_name for clip in data.clips("validation")] == ["1.mp3"]


def test_the_record_follows_a_model_that_was_copied_and_a_checkpoint():
    train("first/gan", "0.wav")
    Path("first/model").mkdir()
    copy_record_into(Path("first/model"))
    shutil.copytree("first/model", "elsewhere")
    shutil.rmtree("first")
    train("second/mle", "1.wav", start="elsewhere")
    Path("second/mle/checkpoints").mkdir()
    Path("second/mle/checkpoints/last.ckpt").touch()
    train("third/mle", "2.wav", start="second/mle/checkpoints/last.ckpt")
    assert left_to_test("third/mle/model") == "3"


def test_the_model_of_an_earlier_epoch_has_its_stages_record():
    train("run/mle", "0.wav")
    Path("run/mle/epochs/1").mkdir(parents=True)
    assert left_to_test("run/mle/epochs/1") == "123"


def test_a_record_without_sketches_still_knows_exact_copies():
    Path("old/mle/model").mkdir(parents=True)
    Path("old/mle/trained_sounds.txt").write_text(read_sound(Path("0.wav")).digest() + "\n")
    train("new/mle", "1.mp3", start="old/mle/model")
    assert left_to_test("new/mle/model", "wav") == "23"


def test_a_damaged_record_is_named():
    train("run/mle", "0.wav")
    record = Path("run/mle/trained_sounds.txt")
    record.write_text(record.read_text()[:133])
    with pytest.raises(DivcapError, match=r"trained_sounds\.txt, line 1: damaged"):
        trained_sounds("run/mle/model")
