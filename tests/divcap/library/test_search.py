"""Searching from Python and from the command line."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from divcap import DivcapError, Library
from divcap.cli.main import main
from tests.support.sounds import noise, write_sound


def names(results):
    return [result.file_name for result in results]


def kinds(results):
    return "".join(name[0] for name in names(results))


def test_words_find_what_captions_classes_corrections_and_names_mean(tones, sentence_model):
    library = Library(tones.catalog)
    assert kinds(library.search("a hound", 4)) == "aaaa"
    assert kinds(library.search("sea", 4)) == "dddd"  # No first caption comes near, and none has the word.
    assert kinds(library.search("motor", 4)) == "cccc"

    tones.edit("b2.wav", caption="bacon fries in a pan")  # It is found before any update.
    assert names(library.search("cooking breakfast", 1)) == ["b2.wav"]

    (tones.sounds / "Kitchen").mkdir()
    (tones.sounds / "c1.wav").rename(tones.sounds / "Kitchen/oldFridge_take7.wav")
    (tones.sounds / "a1.wav").rename(tones.sounds / "take17.wav")
    tones.update()
    for query in ("refrigerator", "take7", "kitchen", "oldFridge_take7.wav"):
        assert names(library.search(query, 1)) == ["Kitchen/oldFridge_take7.wav"], query
    assert library.search("sea") == Library(tones.catalog).search("sea")  # The index now has the vectors.


def test_an_example_finds_its_kind_and_not_itself(tones, tmp_path):
    (tones.sounds / "deep").mkdir()
    (tones.sounds / "b0.wav").rename(tones.sounds / "deep/b0.wav")
    tones.update()
    library = Library(tones.catalog)
    found = library.like("deep/b0.wav", 3)
    assert sorted(names(found)) == ["b1.wav", "b2.wav", "b3.wav"]
    assert library.like("b0.wav", 3) == library.like(tones.sounds / "deep/b0.wav", 3) == found
    copy = shutil.copy(tones.sounds / "b1.wav", tmp_path / "outside.wav")
    assert names(library.like(copy, 1)) == ["b1.wav"]


def test_the_command_prints_lines_or_json_and_leaves_out_missing_files(tones, capsys):
    (tones.sounds / "a1.wav").unlink()
    tones.update()
    assert main(["search", str(tones.catalog), "--like", "a0.wav", "-n", "100", "--json"]) == 0
    printed = capsys.readouterr()
    results = json.loads(printed.out)
    scores = [result["score"] for result in results]
    assert scores == sorted(scores, reverse=True) and len(results) == 14
    assert {result["file_name"] for result in results[:2]} == {"a2.wav", "a3.wav"}
    assert "left out: 1" in printed.err
    assert main(["search", str(tones.catalog), "--like", "a0.wav", "-n", "1"]) == 0
    assert capsys.readouterr().out == f"{scores[0]:.3f}  {results[0]['file_name']}  a dog barks\n"


def test_what_cannot_be_searched_is_named(tones):
    write_sound(tones.sounds / "one/quiet.wav", np.zeros(800), 8000)
    write_sound(tones.sounds / "two/quiet.wav", np.zeros(900), 8000)
    tones.update()
    library = Library(tones.catalog)
    for example, message in {
        "x.wav": "no such file",
        "one/quiet.wav": "silent",
        "quiet.wav": "could be",
    }.items():
        with pytest.raises(DivcapError, match=message):
            library.like(example)
    with pytest.raises(DivcapError, match="give some words"):
        library.search(" ? ")
    with pytest.raises(DivcapError, match="at least 1"):
        library.search("dog", 0)
    tones.index.unlink()
    with pytest.raises(DivcapError, match="has no index"):
        Library(tones.catalog)
    with pytest.raises(DivcapError, match="cannot read"):
        Library(tones.catalog.with_name("absent.csv"))


def test_no_other_output_replaces_a_catalog(tones, capsys):
    before = tones.catalog.read_bytes()
    assert main(["caption", str(tones.sounds), "-o", str(tones.catalog), "--force"]) == 1
    assert "--format catalog" in capsys.readouterr().err
    assert tones.catalog.read_bytes() == before


def test_a_model_without_embeddings_keeps_edits_and_is_searched_by_words(
    audio_model, sentence_model, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for number in range(2):
        write_sound(Path(f"sounds/{number}.wav"), noise(seed=number))
    update = ["caption", "sounds", "--format", "catalog", "-o", "library.csv", "--model", str(audio_model)]
    assert main(update) == 0
    library = Library("library.csv")
    assert library.correct("1.wav", "a kettle", shown="") == 0
    assert main(update) == 0
    assert "do not spread" in capsys.readouterr().err
    assert names(library.search("boiling water for tea", 1)) == ["1.wav"]
    with pytest.raises(DivcapError, match="YAMNet"):
        library.like("1.wav")


def test_real_recordings_of_the_sea_are_found(real_data, with_yamnet, sentence_model, tmp_path):
    with (real_data / "esc10/clips.csv").open(newline="") as file:
        clips = list(csv.DictReader(file))
    (tmp_path / "sounds").mkdir()
    for letter, label in zip("xyz", ("Sea waves", "Rain", "Dog bark"), strict=True):
        of_label = [clip["file_name"] for clip in clips if clip["label"] == label]
        for number, name in enumerate(of_label[::8]):
            shutil.copy(real_data / "esc10/audio" / name, tmp_path / f"sounds/{letter}{number}.ogg")
    catalog = tmp_path / "library.csv"
    assert main(["caption", str(tmp_path / "sounds"), "--format", "catalog", "-o", str(catalog)]) == 0
    library = Library(catalog)
    assert kinds(library.search("sea", 4)) == "xxxx"

    samples, rate = soundfile.read(tmp_path / "sounds/z2.ogg")
    quieter = write_sound(tmp_path / "quieter.wav", samples / 4, rate)
    found = library.like(quieter, 5)
    assert (found[0].file_name, kinds(found)) == ("z2.ogg", "zzzzz")
