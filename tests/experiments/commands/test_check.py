import json
from pathlib import Path

import numpy as np
import pytest

from datamodules.scenes.writing import write_scenes
from divcap.cli.main import main
from tests.support.sounds import noise, write_sound

CASES = Path(__file__).parents[2] / "cases"


@pytest.fixture
def check(capsys):
    def run(*arguments):
        status, text = main(["check", *map(str, arguments)]), capsys.readouterr().out
        assert main(["check", *map(str, arguments), "--json"]) == status
        return status, text, json.loads(capsys.readouterr().out)

    return run


def write_table(folder, *rows):
    (folder / "table.csv").write_text("\n".join(["file_name,split,caption", *rows]))
    return folder / "table.csv"


def test_statistics(check, tmp_path):
    for seed, name in enumerate("abc"):
        write_sound(tmp_path / f"audio/{name}.wav", noise(seed + 1, seed=seed))
    rows = [
        "a,train,Rain falls.",
        "a,train,Rain falls on roofs",
        "b,train,A dog barks",
        "c,test,Rain and hail fall",
    ]
    status, text, report = check(write_table(tmp_path, *rows), "--audio", tmp_path / "audio")
    assert status == 0 and report["ok"] and "3.0 (2-4)" in text and text.endswith("No errors.\n")
    expected = {"clips": 2, "total_seconds": 3, "max_seconds": 2, "captions": 3, "mean_words": 3}
    assert report["splits"]["train"].items() >= {**expected, "vocab_size": 7, "words_used_once": 5}.items()
    assert report["splits"]["test"]["unseen_word_share"] == 0.75


def test_missing_and_damaged_audio_are_errors(check, tmp_path):
    (tmp_path / "bad.wav").write_text("not sound")
    rows = [f"{name}.wav,,Rain" for name in ("bad", *range(7))]
    status, text, report = check(write_table(tmp_path, *rows))
    assert status == 1 and report["missing"] == [f"{number}.wav" for number in range(7)]
    assert len(report["damaged"]) == 1 and "bad.wav: not a sound file" in report["damaged"][0]
    assert "clips with no audio file: 7" in text and "and 2 more" in text


@pytest.mark.parametrize(
    ("split", "status", "key"), [("test", 1, "across_splits"), ("train", 0, "within_split")]
)
def test_a_copy_is_found_under_another_name_and_form(check, tmp_path, split, status, key):
    write_sound(tmp_path / "a.wav", noise()), write_sound(tmp_path / "b.flac", noise())
    found, _, report = check(write_table(tmp_path, "a.wav,train,Rain", f"b.flac,{split},Rain"))
    assert (found, report[f"same_audio_{key}"]) == (status, [["train/a.wav", f"{split}/b.flac"]])


def test_silence_and_odd_captions_are_only_notes(check, tmp_path):
    write_sound(tmp_path / "a.wav", np.zeros(800)), write_sound(tmp_path / "b.wav", np.zeros(800))
    status, _, report = check(write_table(tmp_path, "a,train,Quiet.", "a,train,quiet", "b,test,..."))
    assert (status, report["silent"]) == (0, ["train/a", "test/b"])
    assert (report["repeated_captions"], report["wordless_captions"]) == (["train/a"], ["test/b"])


def test_clothos_layout(check, tmp_path):
    write_scenes(tmp_path / "clotho", clips={"development": 2, "evaluation": 1})
    status, _, report = check("--data-root", tmp_path)
    assert status == 0 and [figures["captions"] for figures in report["splits"].values()] == [10, 5]


def test_a_folder_without_clotho(tmp_path, capsys):
    assert main(["check", "--data-root", str(tmp_path)]) == 1
    assert "`divcap data` fetches Clotho" in capsys.readouterr().err


def test_real_clotho(real_data, capsys):
    main(["check", "--data-root", str(real_data), "--json"])
    report = json.loads(capsys.readouterr().out)
    assert [figures["clips"] for figures in report["splits"].values()] == [3839, 1045, 1045]
    assert report["splits"]["evaluation"]["vocab_size"] == 3516 and report["damaged"] == []
    # Four names are in two splits. The one pair that has its audio here is two cuts of one recording.
    pug = [f"{split}/01 A pug struggles to breathe 1_14_2008.wav" for split in ("validation", "evaluation")]
    assert report["overlapping_official_clips"] == [pug] and report["same_audio_across_splits"] == []
    assert len(report["same_name_across_splits"]) == 3


@pytest.mark.parametrize(
    ("table", "suffix"), [("foreign-paths/refs.json", "wav"), ("wavcaps-id/sb.json", "flac")]
)
def test_other_peoples_names_find_their_audio(check, tmp_path, table, suffix):
    for seed, name in enumerate(["rain", "dog", "bell"]):
        write_sound(tmp_path / f"{name}.{suffix}", noise(0.1, seed=seed))
    status, _, report = check(CASES / table, "--audio", tmp_path)
    assert (status, report["splits"]["all"]["readable_clips"]) == (0, 3)


@pytest.mark.parametrize(
    "table",
    [
        "constant-path-column/captions.json",
        "manifest-key-and-source/manifest.jsonl",
        "model-markers-trained/captions.csv",
    ],
)
def test_other_systems_tables_give_their_four_clips(check, table):
    status, _, report = check(CASES / table, "--audio", (CASES / table).with_name("sounds"))
    (figures,) = report["splits"].values()
    assert (status, figures["readable_clips"], figures["captions"], figures["mean_words"]) == (0, 4, 8, 6.5)


def test_where_no_name_is_a_file_the_column_is_suspected(tmp_path, capsys):
    assert main(["check", str(write_table(tmp_path, "a,,Rain"))]) == 1
    assert "--name-column" in capsys.readouterr().err


def test_columns_can_be_named(check, tmp_path, capsys):
    write_sound(tmp_path / "a.wav", noise())
    (tmp_path / "t.csv").write_text("take,heard\na.wav,Rain falls\n")
    assert main(["check", str(tmp_path / "t.csv")]) == 1
    assert "--name-column and --caption-column" in capsys.readouterr().err
    assert check(tmp_path / "t.csv", "--name-column=take", "--caption-column=heard")[0] == 0


def test_a_copy_across_split_folders_is_an_error(check, tmp_path):
    write_sound(tmp_path / "train/a.wav", noise()), write_sound(tmp_path / "test/b.wav", noise())
    status, _, report = check(write_table(tmp_path, "train/a.wav,,Rain", "test/b.wav,,Rain"))
    assert (status, report["same_audio_across_splits"]) == (1, [["train/a.wav", "test/b.wav"]])


def test_cut_and_unsegmented_captions_are_notes(check, tmp_path):
    write_sound(tmp_path / "a.wav", noise())
    table = write_table(tmp_path, "a,," + "rain " * 200, "a,,雨が屋根に落ちている")
    status, text, _ = check(table)
    assert status == 0 and "cut to 199 words" in text and "look unsegmented" in text
    assert "are cut" not in check(table, "--max-tokens=201")[1]


def test_a_compressed_twin_in_another_split_is_an_error(check, tmp_path):
    write_sound(tmp_path / "a.wav", noise())
    write_sound(tmp_path / "b.mp3", noise() / 2)
    write_sound(tmp_path / "c.mp3", noise(seed=1))
    status, _, report = check(write_table(tmp_path, "a,train,Rain", "b,test,Rain", "c,test,Rain"))
    assert (status, report["same_audio_across_splits"]) == (1, [["train/a", "test/b"]])


def test_a_recording_with_clips_in_two_splits_is_an_error(check, tmp_path):
    for seed, name in enumerate("abc"):
        write_sound(tmp_path / f"{name}.wav", noise(0.1, seed=seed))
    table = tmp_path / "t.csv"
    table.write_text("file,split,src_file,caption\na,train,7,Rain\nb,test,7,Rain\nc,test,8,Rain\n")
    status, _, report = check(table)
    assert (status, report["same_source_across_splits"]) == (1, [["train/a", "test/b"]])
    assert check(table, "--ignore-sources")[0] == 0
