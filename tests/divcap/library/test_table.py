"""A catalog survives spreadsheets, and those of earlier releases open."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from divcap import DivcapError, Library
from divcap.cli.main import main
from divcap.files.outputs import Output
from divcap.library.table import edit_table, read_table
from divcap.text.captions import TimedCaptions
from tests.support.catalogs import write_take
from tests.support.sounds import noise, tone, write_sound

SAMPLES = Path(__file__).with_name("samples")
FIRST_COLUMNS = ["file_name", "caption", "confidence", "heard", "seconds"]
CORRECTION = 'un café, "très" chaud; ou pas'

SPREADSHEET_FORMS = {
    "Excel UTF-8": {"encoding": "utf-8-sig"},
    "Excel for Windows": {"encoding": "cp1252"},
    "Excel in Europe": {"encoding": "cp1252", "delimiter": ";"},
    "Unicode text": {"encoding": "utf-16", "delimiter": "\t"},
    "Excel for Mac": {"lineterminator": "\r"},
    "all quoted": {"quoting": csv.QUOTE_ALL},
}


@pytest.mark.parametrize("form", SPREADSHEET_FORMS.values(), ids=SPREADSHEET_FORMS)
def test_edits_and_their_spread_survive_a_spreadsheet(tones, form):
    tones.edit("c1.wav", caption=CORRECTION)
    tones.update()
    delimiter = form.get("delimiter", ",")
    confidence = "0,9" if delimiter == ";" else "0.9"
    tones.save([row | {"confidence": confidence, "notes": "é"} for row in tones.rows()], **form)
    write_take(tones.sounds / "新.wav", "c", 9)
    tones.update()

    encoding = "utf-16" if form.get("encoding") == "utf-16" else "utf-8-sig"
    with tones.catalog.open(encoding=encoding, newline="") as file:
        rows = {row["file_name"]: row for row in csv.DictReader(file, delimiter=delimiter)}
    sources = {name: row["caption_source"] for name, row in rows.items() if row["caption"] == CORRECTION}
    assert sources == {"c1.wav": "user"} | dict.fromkeys(["c0.wav", "c2.wav", "c3.wav", "新.wav"], "c1.wav")
    assert (rows["a0.wav"]["confidence"], rows["a0.wav"]["notes"]) == (confidence, "é")
    assert rows["新.wav"]["confidence"] == confidence[:2] + "300"
    assert tones.catalog.read_bytes().startswith(b"file" if "encoding" not in form else (b"\xef", b"\xff"))


def test_a_title_and_retyped_headings_stay(tones):
    text = tones.catalog.read_text().replace("file_name,caption", "File Name,Caption")
    tones.catalog.write_text("My sounds,,\n\n" + text.replace("a0.wav,a dog barks", "a0.wav,Rex"))
    tones.update()
    assert tones.catalog.read_text().startswith("My sounds,,\n\nFile Name,Caption,confidence")
    assert [row.correction for row in read_table(tones.catalog).rows if row.correction] == ["Rex"]


@pytest.mark.parametrize("deleted", ["divcap_record", "caption_source", "model_caption", "CatID", "heard"])
def test_a_deleted_column_comes_back(tones, deleted):
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    before = tones.rows()
    tones.save([{key: value for key, value in row.items() if key != deleted} for row in before])
    tones.update()
    for row, old in zip(tones.rows(), before, strict=True):
        assert row | {"divcap_record": ""} == old | {"divcap_record": ""}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("a0.wav,a dog barks", "a0.wav,Rex, barking", "line 2: 13 cells, but the header has 12"),
        ("a0.wav,a dog barks", 'a0.wav,"Rex', "line 2: a double quote is never closed"),
        ("file_name,caption", "file_name,text", "line 1: the catalog has lost its column caption"),
        ("model_caption", "caption", "line 1: two columns are headed caption"),
        (",v1-", ",v2-", "line 2: has format version 2"),
        (",v1-", ",mine ", "line 2: the column divcap_record holds"),
    ],
)
def test_a_broken_table_is_named_and_left_alone(tones, old, new, message):
    broken = tones.catalog.read_text().replace(old, new)
    tones.catalog.write_text(broken)
    with pytest.raises(DivcapError, match=message):
        tones.update(force=True)
    assert tones.catalog.read_text() == broken


def test_a_save_between_reading_and_writing_is_not_overwritten(tones):
    saves = ["Rex"]

    def edit(table):
        table.rows[1].correct("Fido")
        if saves:
            tones.edit("a0.wav", caption=saves.pop())

    edit_table(tones.catalog, edit)
    assert list(tones.column("caption").values())[:2] == ["Rex", "Fido"]


def without_records(tones):
    tones.save([{column: row[column] for column in FIRST_COLUMNS} for row in tones.rows()])
    tones.index.unlink()


def test_a_table_without_records_keeps_its_edits_and_follows_a_move(tones):
    tones.edit("c1.wav", caption="a fridge hums")
    tones.edit("b0.wav", caption="hail")
    without_records(tones)
    tones.save([row | {"category": "mine"} for row in tones.rows()])
    (tones.sounds / "deep").mkdir()
    (tones.sounds / "c1.wav").rename(tones.sounds / "deep/c1.wav")
    (tones.sounds / "b0.wav").unlink()
    tones.update()
    sources = tones.column("caption_source")
    assert [sources[name] for name in ("a0.wav", "deep/c1.wav", "c0.wav")] == ["model", "user", "deep/c1.wav"]
    assert (tones.column("caption")["b0.wav"], tones.column("file_status")["b0.wav"]) == ("hail", "missing")
    assert set(tones.column("category").values()) == {"mine"}
    assert tones.column("Category")["a0.wav"] == "ANIMALS"


def test_a_caption_that_an_older_rule_chose_is_no_edit(tones):
    write_take(tones.sounds / "long.wav", "a", 0, seconds=31)
    write_take(tones.sounds / "longer.wav", "a", 0, seconds=32)
    tones.update()
    tones.edit("long.wav", caption="water flows", heard="Water")
    tones.edit("longer.wav", caption="Rex")
    tones.edit("b0.wav", caption="nothing can be heard", heard="Silence")
    without_records(tones)
    window = TimedCaptions(30, 31, ["water flows"], [{"label": "Water", "score": 0.9}])
    tones.listener.caption_windows = lambda path: [window]
    tones.update()
    assert [row["file_name"] for row in tones.rows() if row["caption_source"] == "user"] == ["longer.wav"]
    assert (tones.column("heard")["long.wav"], tones.column("caption")["b0.wav"]) == (
        "Animal; Dog",
        "rain falls",
    )


def test_a_caption_of_a_file_that_is_now_heard_differently_is_kept_and_does_not_spread(tones):
    tones.edit("c0.wav", caption="a piano plays", heard="Piano")
    tones.edit("b0.wav", caption="Hail in Oslo", heard="Piano")  # No model wrote this.
    without_records(tones)
    for _ in range(2):
        tones.update()
        sources = tones.column("caption_source")
        assert [sources[name] for name in ("c0.wav", "c1.wav", "b0.wav")] == [
            "earlier catalog",
            "model",
            "user",
        ]
        assert tones.column("caption")["c0.wav"] == "a piano plays"
    inherited = tones.catalog.read_bytes()
    for typed, caption in (("a fridge hums", "a fridge hums"), ("", "a printer runs")):
        tones.catalog.write_bytes(inherited)
        tones.edit("c0.wav", caption=typed)
        tones.update()
        assert [tones.column("caption")[name] for name in ("c0.wav", "c1.wav")] == [caption, caption]


def test_another_models_captions_do_not_pass_for_corrections(tones):
    for take in range(4, 8):
        write_take(tones.sounds / f"a{take}.wav", "a", take)
    tones.update(style="softly")
    without_records(tones)
    with pytest.raises(DivcapError, match="20 of its 20 captions differ"):
        tones.update()
    assert tones.update(force=True).corrected == 20


def test_a_table_that_is_known_to_be_unedited_takes_todays_captions(tones):
    old_table = ",".join(FIRST_COLUMNS) + "\na0.wav,a wolf howls,0.500,Howl,0.100\n"
    Output(tones.catalog, "caption", force=True).write_text(old_table)
    assert tones.update().corrected == 0
    assert (tones.column("caption")["a0.wav"], tones.column("heard")["a0.wav"]) == (
        "a dog barks",
        "Animal; Dog",
    )


def write_sample_sounds(folder):
    """What the samples describe. The long one is mostly a loud tone, and ends in faint noise."""
    write_sound(folder / "tone.wav", tone())
    write_sound(folder / "noise.wav", noise())
    write_sound(folder / "quiet.wav", noise() / 1000, subtype="FLOAT")
    long = np.concatenate([tone(20) * np.abs(tone(20, hertz=2)), noise(11) / 20])
    write_sound(folder / "long.wav", long)


@pytest.mark.parametrize("version", ["unversioned", "v1"])
def test_the_stored_samples_open_with_their_edit(version, tmp_path, monkeypatch, with_yamnet):
    shutil.copytree(SAMPLES / version, tmp_path, dirs_exist_ok=True)
    write_sample_sounds(tmp_path / "sounds")
    monkeypatch.chdir(tmp_path)
    assert main(["caption", "sounds", "--format", "catalog", "-o", "library.csv"]) == 0
    with Path("library.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    edited = [(row["file_name"], row["caption"]) for row in rows if row["caption_source"] == "user"]
    assert edited == [("tone.wav", "a line-up tone")]
    assert [row["mine"] for row in rows] == ["1", "2", "3", "4"]


def test_the_stored_index_is_searched_as_it_is(tmp_path):
    shutil.copytree(SAMPLES / "v1", tmp_path, dirs_exist_ok=True)
    found = Library(tmp_path / "library.csv").like("noise.wav")
    assert [(each.file_name, each.seconds) for each in found] == [("long.wav", 31), ("tone.wav", 1)]
