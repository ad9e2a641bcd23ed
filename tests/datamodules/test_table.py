import json

import numpy as np
import pytest
import soundfile
import torch

from datamodules import TableDataModule
from divcap import Captioner
from divcap.errors import DivcapError
from divcap.models.storage import load_model
from experiments.runs import open_run
from tests.support.sounds import noise, write_sound
from tests.support.stages import ROOT, finish, run, start

CAPTIONS = ["un café résonne", "बारिश होती है", "a zither plays", "NA"]
QUICK = ("--trainer.max_epochs=1", "--data.batch_size=8")


@pytest.fixture
def table(tmp_path):
    """Twenty clips with one to four captions each."""
    for index in range(20):
        soundfile.write(
            tmp_path / f"é{index}.flac", np.random.default_rng(index).uniform(-1, 1, 3000 + 99 * index), 8000
        )
    rows = [f"é{index}.flac;{caption}" for index in range(20) for caption in CAPTIONS[: 1 + index % 4]]
    (tmp_path / "captions.csv").write_text("\n".join(["File_Name;Caption", *rows]), encoding="utf-16")
    return tmp_path / "captions.csv"


def names(table, **options):
    data = TableDataModule(table=table, cache_dir=table.parent / "cache", **options)
    return [[clip.file_name for clip in data.clips(split)] for split in ("train", "validation", "test")]


def test_the_split_is_by_clip_seeded_and_blind_to_row_order(table):
    splits = names(table)
    assert list(map(len, splits)) == [16, 2, 2] and len({name for split in splits for name in split}) == 20
    assert names(table, split_seed=1) != splits
    header, *rows = table.read_text(encoding="utf-16").splitlines()
    table.write_text("\n".join([header, *reversed(rows)]), encoding="utf-8")
    assert names(table) == splits


def test_marked_splits_and_separate_tables_are_kept(table):
    rows = [
        {"file_name": f"é{index}.flac", "caption": "noise", "split": "val" if index < 3 else "train"}
        for index in range(9)
    ]
    table.with_name("marked.jsonl").write_text("\n".join(map(json.dumps, rows)))
    table.with_name("test.csv").write_text("file_name,caption\né19.flac,noise\n", encoding="utf-8")
    assert list(map(len, names(table.with_name("marked.jsonl"), test_table=table.with_name("test.csv")))) == [
        6,
        3,
        1,
    ]


def test_columns_can_be_named(table):
    expected = names(table)
    table.write_text(table.read_text("utf-16").replace("File_Name;Caption", "take;heard"), "utf-8")
    with pytest.raises(DivcapError, match=r"--data\.name_column and --data\.caption_column"):
        names(table)
    assert names(table, name_column="take", caption_column="heard") == expected


@pytest.fixture
def folders(tmp_path):
    """Twelve clips under train/ and eight of the same names under test/."""
    text = (ROOT / "tests/cases/audiofolder-splits/metadata.csv").read_text()
    for seed, line in enumerate(text.splitlines()[1:]):
        write_sound(tmp_path / line.partition(",")[0], noise(0.01, seed=seed))
    (tmp_path / "metadata.csv").write_text(text)
    return tmp_path / "metadata.csv"


def homes(table, **options):
    data = TableDataModule(table=table, cache_dir=table.parent / "cache", **options)
    splits = ("train", "validation", "test")
    return [[clip.source.parent.name for clip in data.clips(split)] for split in splits]


def test_train_and_test_folders_are_splits(folders):
    assert homes(folders) == [["train"] * 11, ["train"], ["test"] * 8]
    assert names(folders, folder_splits=False)[2] == ["train/c3.wav", "train/c8.wav"]
    write_sound(folders.parent / "extra/a.wav", noise(0.01))
    folders.write_text(folders.read_text() + "extra/a.wav,a hiss\n")
    with pytest.raises(DivcapError, match=r"no split, unlike others: 'extra/a\.wav'.*folder_splits=false"):
        homes(folders)


def test_the_folders_count_though_the_table_gives_bare_names(folders):
    (folders.parent / "test/c0.wav").rename(folders.parent / "test/t.wav")
    folders.write_text("file,caption\nc8,hiss\nc9,hiss\nt,hiss\ngone,hiss\n")
    assert homes(folders, validation_share=0, allow_missing=True) == [["train"] * 2, [], ["test"]]


def test_a_table_in_each_folder_means_the_files_beside_it(folders):
    train, test = (folders.parent / split / "metadata.csv" for split in ("train", "test"))
    for table in (train, test):
        table.write_text("file_name,caption\nc0.wav,hiss\n")
    assert homes(train, test_table=test, validation_share=0) == [["train"], [], ["test"]]


def test_missing_files_and_wordless_captions_are_named(table):
    table.with_name("é3.flac").unlink()
    with pytest.raises(DivcapError, match=r"1 of 20 clips are missing: 'é3\.flac'"):
        names(table)
    table.write_text("file_name,caption\né1.flac,...\né2.flac,noise\n", encoding="utf-8")
    with pytest.raises(DivcapError, match=r"'é1\.flac': a caption has no words"):
        names(table, validation_share=0)


def test_fine_tuning_adds_new_words_and_keeps_the_old(table, tiny_run, tmp_path):
    settings = (
        f"--data.table={table}",
        f"--model.init_from={tiny_run / 'model'}",
        "--mle.model.learning_rate=0",
    )
    assert run(tmp_path / "run", *settings, *QUICK, "--data.epoch_unit=clips", experiment="table") == 0
    old, new = load_model(tiny_run / "model"), load_model(tmp_path / "run/mle/model")
    known = len(old.vocabulary.words)
    assert new.vocabulary.words[:known] == old.vocabulary.words
    assert {"café", "बारिश", "zither", "na"} <= set(new.vocabulary.words[known:])
    assert torch.equal(new.generator.output.weight[: known + 1], old.generator.output.weight)
    assert all(name.startswith("é") for name in open_run(tmp_path / "run").predictions)


def test_a_plugin_from_outside_the_package_trains_saves_and_reloads(table, tmp_path):
    """The plugin is the one that the manual prints."""
    manual = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    (tmp_path / "my_parts.py").write_text(manual.split("```python\n")[1].split("```")[0], encoding="utf-8")
    plugin = {"PYTHONPATH": f"{ROOT}:{tmp_path}", "DIVCAP_PLUGINS": "my_parts"}
    parts = (
        "--model.encoder={name: envelope}",
        "--model.decoder={name: bigram}",
        "--model.reward_weights.brevity=0.5",
    )
    finish(
        start(
            "run",
            "table",
            f"--data.table={table}",
            f"--out={tmp_path / 'run'}",
            "--model.freeze_encoder=false",
            *parts,
            *QUICK,
            **plugin,
        )
    )
    assert "reward/brevity/sample" in open_run(tmp_path / "run").curves()
    name, captions = next(iter(open_run(tmp_path / "run").predictions.items()))
    out = tmp_path / "captions.json"
    finish(start("caption", tmp_path / name, f"--model={tmp_path / 'run/model'}", "-o", out, **plugin))
    assert json.loads(out.read_text(encoding="utf-8"))[0]["captions"] == captions
    with pytest.raises(DivcapError, match=r"no (en|de)coder is named"):
        Captioner.load(tmp_path / "run/model")
