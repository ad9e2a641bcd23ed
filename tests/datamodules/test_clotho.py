import json
import shutil

import pytest

from datamodules import ClothoDataModule
from divcap.cli.main import main
from divcap.errors import DivcapError
from experiments.runs import open_run
from tests.support.stages import run, weights


@pytest.fixture
def small_clotho(real_data, tmp_path):
    """A data root with the first 20 clips of each split, and two recordings of each held-out split."""
    root = tmp_path / "data"
    shutil.copytree(real_data / "clotho-tags", root / "clotho-tags")
    for split in ("development", "validation", "evaluation"):
        (root / "clotho" / split).mkdir(parents=True)
        sounds = sorted((real_data / "clotho" / split).glob("*.wav"))[:2] if split != "development" else []
        for sound in sounds:
            shutil.copy(sound, root / "clotho" / split)
        table = f"clotho/clotho_captions_{split}.csv"
        lines = (real_data / table).read_text(encoding="utf-8").splitlines()
        kept = lines[:21] + [line for line in lines[21:] if any(sound.name in line for sound in sounds)]
        (root / table).write_text("\n".join(kept), encoding="utf-8")
    return root


def sizes(data):
    return [len(data.clips(split)) for split in ("train", "validation", "test")]


def test_tagged_clotho_apart_and_merged(real_data):
    apart = ClothoDataModule(root=real_data, input="tags")
    assert sizes(apart) == [3839, 1045, 1045]
    assert (
        sum(len(clip.captions) for split in ("train", "validation", "test") for clip in apart.clips(split))
        == 29_645
    )
    assert sizes(ClothoDataModule(root=real_data, input="tags", merge_splits=True)) == [4884, 0, 1045]
    assert sizes(ClothoDataModule(root=real_data, input="tags", validation_clips=50)) == [3839, 50, 1045]


def test_missing_audio_is_counted_and_named(real_data):
    with pytest.raises(
        DivcapError, match=r"evaluation: 1,033 of 1,045 clips are missing: '.*\.wav'.*allow_missing"
    ):
        ClothoDataModule(root=real_data, download=False).clips("test")
    assert len(ClothoDataModule(root=real_data, allow_missing=True).clips("test")) == 12


@pytest.mark.parametrize("lost_bytes", [30, 150])
def test_a_table_that_was_cut_short_is_not_trained_on(small_clotho, lost_bytes):
    table = small_clotho / "clotho/clotho_captions_development.csv"
    table.write_bytes(table.read_bytes()[:-lost_bytes])
    with pytest.raises(
        DivcapError, match=r"clotho_captions_development\.csv(: was cut short|.*never closed)"
    ):
        ClothoDataModule(root=small_clotho, input="tags").clips("train")


def test_an_edited_table_is_used_and_said_not_to_be_the_published_one(small_clotho, capsys):
    assert len(ClothoDataModule(root=small_clotho, input="tags").clips("train")) == 20
    assert "is not the published table" in capsys.readouterr().err


def test_merged_splits_cannot_be_tested_on():
    with pytest.raises(DivcapError, match="cannot be tested on"):
        ClothoDataModule(merge_splits=True, test_split="validation")


def test_real_recordings_pass_through_the_full_size_cnn10_and_every_stage(small_clotho, tmp_path, capsys):
    settings = [f"--data-root={small_clotho}", "--data.allow_missing=true", "--data.train_split=validation"]
    settings += ["--data.validation_split=null", "--model.encoder.weights=random", "--trainer.max_epochs=1"]
    assert run(tmp_path / "run", *settings, experiment="clotho") == 0
    assert weights(tmp_path / "run")["encoder.conv_block4.conv2.weight"].shape == (512, 512, 3, 3)
    assert len(list(tmp_path.glob("cache/frames-*/*.npy"))) == 4
    name, captions = next(iter(open_run(tmp_path / "run").predictions.items()))
    sound = small_clotho / "clotho/evaluation" / name
    capsys.readouterr()
    assert main(["caption", str(sound), f"--model={tmp_path / 'run/model'}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["captions"] == captions


def test_tags_go_through_every_stage(small_clotho, tmp_path, capsys):
    limits = [f"--trainer.limit_{kind}_batches=1" for kind in ("train", "val", "test")]
    settings = ["--trainer.max_epochs=1", "--data.batch_size=4", "--model.frame_dropout=0.9"]
    assert run(tmp_path / "run", f"--data-root={small_clotho}", *settings, *limits, experiment="tags") == 0
    assert "tags stand in" in open_run(tmp_path / "run").data_label
    sound = next(small_clotho.glob("clotho/evaluation/*.wav"))
    assert main(["caption", str(sound), f"--model={tmp_path / 'run/model'}"]) == 1
    assert "reads tags" in capsys.readouterr().err
