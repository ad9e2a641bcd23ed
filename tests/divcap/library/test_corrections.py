"""Corrections spread to the files that sound the same, and are undone with them."""

import shutil

import numpy as np
import pytest

from divcap import DivcapError, Library
from divcap.library.index import open_index
from divcap.library.likeness import NEIGHBOURS, SoundSpace
from divcap.text.captions import FileDescription
from tests.support.catalogs import write_take


def captions_of(tones, kind):
    rows = [row for row in tones.rows() if row["file_name"].startswith(kind)]
    return [(row["caption"], row["caption_source"]) for row in rows]


def test_a_correction_reaches_its_kind_and_no_other(tones):
    before = tones.rows()
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    taken = ("a fridge hums", "c1.wav")
    assert captions_of(tones, "c") == [taken, ("a fridge hums", "user"), taken, taken]
    assert [row for row in tones.rows() if row["file_name"][0] != "c"] == before[:8] + before[12:]

    write_take(tones.sounds / "c9.wav", "c", 9)
    tones.update()
    assert captions_of(tones, "c")[-1] == taken


@pytest.mark.parametrize("undone", ["", "a printer runs"])
@pytest.mark.parametrize("has_index", [True, False])
def test_undoing_a_correction_undoes_its_spread(tones, undone, has_index):
    before = tones.rows()
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    tones.edit("c1.wav", caption=undone)
    if not has_index:
        tones.index.unlink()
    tones.update()
    assert tones.rows() == before


def test_a_reworded_correction_spreads_anew_and_what_the_user_wrote_stays(tones):
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    tones.edit("c1.wav", caption="a freezer hums")
    tones.edit("c2.wav", caption="a printer runs")  # The user insists on the model's caption.
    for _ in range(2):
        tones.update()
        taken = ("a freezer hums", "c1.wav")
        assert captions_of(tones, "c") == [
            taken,
            ("a freezer hums", "user"),
            ("a printer runs", "user"),
            taken,
        ]


def test_a_file_that_changes_keeps_the_users_caption(tones):
    tones.edit("c1.wav", caption="a fridge hums")
    write_take(tones.sounds / "c1.wav", "c", 9)
    tones.update()
    assert captions_of(tones, "c")[1] == ("a fridge hums", "user")


def test_a_copy_takes_the_correction_as_text(tones):
    shutil.copy(tones.sounds / "a0.wav", tones.sounds / "z.wav")
    tones.edit("a0.wav", caption="=Rex()")
    tones.update()
    assert captions_of(tones, "z") == [("'=Rex()", "a0.wav")]
    tones.update()
    assert captions_of(tones, "z") == [("'=Rex()", "a0.wav")]


def test_a_category_follows_the_correction(tones):
    tones.edit("b0.wav", caption="bacon fries")
    tones.edit("c0.wav", caption="an old engine")
    tones.edit("d0.wav", caption="a lake", CatID="WATRLap")
    tones.update()
    cat_ids = tones.column("CatID")
    assert [cat_ids[f"{kind}1.wav"] for kind in "bcd"] == ["", "MOTRComb", "WATRLap"]


def test_a_missing_files_correction_outlives_the_index(tones, tmp_path):
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    before = tones.rows()
    (tones.sounds / "c1.wav").rename(tmp_path / "away.wav")
    tones.index.unlink()
    tones.update()
    assert captions_of(tones, "c")[1] == ("a fridge hums", "user")
    (tmp_path / "away.wav").rename(tones.sounds / "c1.wav")
    tones.update()
    assert tones.rows() == before


def test_correcting_from_python_equals_editing_and_updating(tones):
    before = tones.catalog.read_bytes()
    assert Library(tones.catalog).correct("c1.wav", " a fridge  hums", shown="a printer runs") == 3
    corrected = tones.rows()
    tones.catalog.write_bytes(before)
    tones.edit("c1.wav", caption="a fridge hums")
    tones.update()
    assert tones.rows() == corrected


def test_a_correction_never_replaces_an_edit_that_its_writer_has_not_seen(tones):
    library = Library(tones.catalog)
    tones.edit("c1.wav", caption="a kettle")
    tones.edit("a0.wav", caption="Rex")
    for caption in ("a fridge hums", ""):
        with pytest.raises(DivcapError, match="changed meanwhile to “a kettle”"):
            library.correct("c1.wav", caption, shown="a printer runs")
    library.correct("b0.wav", "hail", shown="rain falls")
    captions = tones.column("caption")
    assert [captions[name] for name in ("c1.wav", "a0.wav", "b0.wav")] == ["a kettle", "Rex", "hail"]


def test_neighbours_found_in_blocks_or_kept_in_the_index_are_the_nearest():
    embeddings = np.random.default_rng(0).random((3000, 16))
    descriptions = {f"{n:04}": FileDescription([], [], None, None, each) for n, each in enumerate(embeddings)}
    with open_index(None) as index:
        found, kept = SoundSpace(descriptions, index), SoundSpace(descriptions, index)
    cosines = found.vectors @ found.vectors.T
    np.fill_diagonal(cosines, -1)
    nearest = np.sort(cosines, axis=1)[:, -NEIGHBOURS:]
    assert np.allclose(found.graph.sum(axis=1), (nearest**3).sum(axis=1), atol=1e-4)
    assert (found.graph != kept.graph).nnz == 0
