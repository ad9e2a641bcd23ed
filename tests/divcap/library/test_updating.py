"""A catalog follows its folder, and keeps what the user did to it."""

import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from divcap.errors import DivcapError
from divcap.files.locking import locked
from divcap.library.categories import category_names, class_categories
from tests.support.catalogs import ToneLibrary, write_take
from tests.support.sounds import write_sound


def test_a_new_catalog_has_a_row_for_each_sound(tones):
    first = tones.rows()[0]
    assert first.pop("divcap_record").startswith("v1-")
    assert first == {
        "file_name": "a0.wav",
        "caption": "a dog barks",
        "confidence": "0.900",
        "heard": "Animal; Dog",
        "seconds": "0.100",
        "caption_source": "model",
        "file_status": "",
        "CatID": "ANMLDog",
        "Category": "ANIMALS",
        "SubCategory": "DOG",
        "model_caption": "a dog barks",
    }
    assert list(tones.column("caption")) == sorted(path.name for path in tones.sounds.iterdir())


def test_only_new_and_changed_files_are_listened_to(tones):
    before = tones.catalog.stat()
    os.utime(tones.sounds / "a1.wav")
    tones.update()
    assert tones.listener.heard == []
    assert tones.catalog.stat() == before

    changed = tones.sounds / "a0.wav"
    times = changed.stat().st_atime_ns, changed.stat().st_mtime_ns
    write_take(changed, "b", 7)
    os.utime(changed, ns=times)  # Neither its size nor its date gives the change away.
    write_take(tones.sounds / "0/new.wav", "d", 7)
    shutil.copy(tones.sounds / "b0.wav", tones.sounds / "copy.wav")
    tones.update()
    assert sorted(tones.listener.heard) == ["a0.wav", "new.wav"]
    captions = list(tones.column("caption").items())
    assert captions[0] == ("a0.wav", "rain falls")
    assert captions[-2:] == [("0/new.wav", "water flows"), ("copy.wav", "rain falls")]


def test_other_options_recaption_all_but_the_users_captions(tones):
    tones.edit("c0.wav", caption="a fridge hums")
    tones.update(style="softly")
    captions = tones.column("caption")
    assert (captions["a0.wav"], captions["c0.wav"]) == ("a dog barks softly", "a fridge hums")


def test_edits_columns_order_and_notes_are_kept_and_the_sounds_are_not_touched(tones):
    sounds = {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in tones.sounds.iterdir()}
    tones.edit("a0.wav", heard="Rex", CatID="")
    tones.edit("b0.wav", SubCategory="ROOF")
    rows = [
        {"status": f"=1+{number}", **row, "notes": ' a, "b"\nc'} for number, row in enumerate(tones.rows())
    ]
    rows.reverse()
    rows.insert(3, dict.fromkeys(rows[0], "") | {"notes": "outdoors"})
    rows.insert(5, dict.fromkeys(rows[0], "") | {"file_name": "Indoors"})
    rows[-1] |= {"Category": "", "SubCategory": ""}
    tones.save(rows)
    tones.update(force=True)
    assert tones.rows() == rows
    tones.index.unlink()
    tones.update()
    assert tones.rows() == rows
    assert sounds == {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in tones.sounds.iterdir()}


@pytest.mark.parametrize("has_index", [True, False])
def test_a_row_follows_its_file(tones, has_index):
    shutil.copy(tones.sounds / "d0.wav", tones.sounds / "d0 copy.wav")
    tones.update()
    tones.save([row | {"was": row["file_name"]} for row in tones.rows()])
    (tones.sounds / "deep").mkdir()
    moves = {"a0.wav": "deep/rex.wav", "d0.wav": "deep/d0.wav", "d0 copy.wav": "deep/d0 copy.wav"}
    moves |= {"b0.wav": "spare", "c0.wav": "b0.wav", "spare": "c0.wav"}
    for old, new in moves.items():
        (tones.sounds / old).rename(tones.sounds / new)
    if not has_index:
        tones.index.unlink()
    assert tones.update().moved == 5
    assert {row["was"]: row["file_name"] for row in tones.rows() if row["was"] != row["file_name"]} == {
        "a0.wav": "deep/rex.wav",
        "b0.wav": "c0.wav",
        "c0.wav": "b0.wav",
        "d0.wav": "deep/d0.wav",
        "d0 copy.wav": "deep/d0 copy.wav",
    }
    assert len(tones.rows()) == 17
    assert len(tones.listener.heard) == (0 if has_index else 16)


def test_a_name_that_a_spreadsheet_spoiled_comes_back(tones):
    before = tones.rows()
    tones.edit("a0.wav", file_name="#NAME?")
    tones.update()
    assert tones.rows() == before


def test_an_unplugged_drive_keeps_its_rows(tones, tmp_path):
    (tones.sounds / "drive").mkdir()
    for name in ("c0.wav", "c1.wav"):
        (tones.sounds / name).rename(tones.sounds / "drive" / name)
    tones.edit("c0.wav", caption="a fridge hums")
    tones.update()
    before = tones.rows()

    (tones.sounds / "drive").rename(tmp_path / "away")
    (tones.sounds / "drive").mkdir()
    assert tones.update().scan.failures == 0
    assert tones.rows() == [
        row | {"file_status": "missing"} if "drive" in row["file_name"] else row for row in before
    ]

    tones.sounds.rename(tmp_path / "all away")
    assert tones.update().scan.failures == 1
    assert tones.rows() == [row | {"file_status": "missing"} for row in before]

    (tmp_path / "all away").rename(tones.sounds)
    (tmp_path / "away").rename(tones.sounds / "drive")
    tones.update()
    assert (tones.rows(), tones.listener.heard) == (before, [])


def test_a_damaged_file_is_named_and_keeps_its_row(tones, capsys):
    tones.edit("a0.wav", caption="Rex")
    (tones.sounds / "a0.wav").write_bytes(b"RIFF")
    (tones.sounds / "cover.jpg").write_bytes(b"not a sound")
    os.mkfifo(tones.sounds / "pipe.wav")
    update = tones.update()
    assert (update.scan.failures, len(update.scan.not_sound), len(tones.rows())) == (2, 1, 16)
    assert (tones.rows()[0]["caption"], tones.rows()[0]["file_status"]) == ("Rex", "unreadable")
    errors = capsys.readouterr().err
    assert "a0.wav" in errors and "pipe.wav" in errors and "cover" not in errors


def test_odd_names_stay_text_and_stay_put(tones):
    write_take(tones.sounds / "=cmd().wav", "a", 8)
    shutil.copy(tones.sounds / "a0.wav", tones.sounds / os.fsdecode(b"caf\xe9\r .wav"))
    write_sound(tones.sounds / "quiet.wav", np.zeros(800), 8000)
    tones.update()
    before = tones.catalog.read_bytes()
    assert b"\n'=cmd().wav," in before
    tones.update()
    assert (len(tones.rows()), tones.catalog.read_bytes()) == (19, before)


def test_a_catalog_can_lie_among_its_sounds_and_move_with_them(tones, tmp_path):
    tones.catalog = tones.sounds / "library.csv"
    tones.update()
    tones.sounds = tones.sounds.rename(tmp_path / "moved")
    tones.catalog = tones.sounds / "library.csv"
    update = tones.update()
    assert (update.scan.not_sound, update.missing, tones.listener.heard) == ([], 0, [])


def test_two_folders_that_come_to_share_a_name_keep_their_rows(tones, tmp_path):
    tones.edit("a0.wav", caption="Rex")
    other = write_take(tmp_path / "other/a0.wav", "b", 9)
    tones.update(inputs=[tones.sounds, other.parent])
    captions = tones.column("caption")
    assert (captions[str(tones.sounds / "a0.wav")], captions[str(other)]) == ("Rex", "rain falls")


def test_an_edit_saved_while_it_listens_is_kept(tones):
    write_take(tones.sounds / "new.wav", "a", 9)
    tones.listener.after_each_file = lambda: tones.edit("b0.wav", caption="hail")
    tones.update()
    assert (tones.column("caption")["b0.wav"], len(tones.rows())) == ("hail", 17)


def test_an_interrupted_update_carries_on(tmp_path):
    tones = ToneLibrary(tmp_path)

    def interrupt():
        if len(tones.listener.heard) == 10:
            raise KeyboardInterrupt

    tones.listener.after_each_file = interrupt
    with pytest.raises(KeyboardInterrupt):
        tones.update()
    assert not tones.catalog.exists()
    tones.update()
    assert (len(tones.listener.heard), len(tones.rows())) == (6, 16)


def test_a_second_update_meanwhile_is_refused(tones):
    with locked(tones.index), pytest.raises(DivcapError, match="another process"):
        tones.update()


def test_a_file_that_is_no_catalog_is_replaced_only_by_force(tones):
    tones.catalog.write_text("file_name,caption\na0.wav,my own reference\n")
    with pytest.raises(DivcapError, match="not replaced"):
        tones.update()
    tones.update(force=True)
    assert len(tones.rows()) == 16


def test_nothing_is_written_for_a_folder_without_sounds(tmp_path):
    tones = ToneLibrary(tmp_path)
    with pytest.raises(DivcapError, match="nothing could be captioned"):
        tones.update(inputs=[tmp_path / "typo"])
    assert not tones.catalog.exists() and not tones.index.exists()


def test_an_index_that_is_newer_or_damaged_is_named(tones):
    with closing(sqlite3.connect(tones.index)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(DivcapError, match=r"library\.csv\.index: has format version 2"):
        tones.update()
    tones.index.write_bytes(b"something else" * 100)
    with pytest.raises(DivcapError, match=r"library\.csv\.index: is damaged"):
        tones.update()


def test_a_category_is_the_narrow_class_and_is_blank_in_doubt(tones):
    cat_ids = tones.column("CatID")
    assert [cat_ids[f"{kind}0.wav"] for kind in "abcd"] == ["ANMLDog", "RAIN", "", "WATRSurf"]


def test_a_typed_cat_id_gets_its_names(tones):
    tones.edit("a0.wav", CatID="ANMLWdog")
    tones.update()
    row = tones.rows()[0]
    assert (row["CatID"], row["Category"], row["SubCategory"]) == ("ANMLWdog", "ANIMALS", "DOG WILD")


def test_every_class_of_the_built_in_model_has_a_line_with_a_real_cat_id():
    from divcap.models.finding import BUILT_IN_MODEL
    from divcap.models.storage import open_model

    assert set(class_categories()) == set(open_model(BUILT_IN_MODEL).encoder.classes)
    assert {each.cat_id for each in class_categories().values()} <= {"", *category_names()}
