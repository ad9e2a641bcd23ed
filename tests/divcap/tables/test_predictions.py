import csv
import unicodedata

import pytest

from divcap.errors import DivcapError
from divcap.tables import read_predictions, write_predictions
from divcap.tables.names import match_names


@pytest.fixture
def path(tmp_path):
    return tmp_path / "predictions.csv"


def test_what_is_written_reads_back(path):
    predictions = {" a, b.wav": ['says "hi"', "", "NA"], "犬.wav": [""], "-abc_D": ["café"]}
    write_predictions(path, predictions)
    assert read_predictions(path) == predictions


def test_one_caption_a_clip_is_a_dcase_submission(path):
    write_predictions(path, {"a.wav": ["rain falls"], "-abc_D": ["wind"]})
    assert path.read_bytes() == b"file_name,caption_predicted\na.wav,rain falls\n-abc_D,wind\n"


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "+SUM(A1)", "-2+3", "'=1", "''=1"])
def test_a_formula_is_written_as_text_and_reads_back(path, text):
    write_predictions(path, {text: [text], "'tis.wav": ["'quoted'"]})
    assert list(csv.reader(path.read_text().splitlines()))[1] == [f"'{text}"] * 2
    assert read_predictions(path) == {text: [text], "'tis.wav": ["'quoted'"]}


def test_a_name_that_is_not_utf8_is_written_with_an_escape(path):
    write_predictions(path, {"caf\udce9.wav": ["rain"]})
    assert read_predictions(path) == {"caf\\udce9.wav": ["rain"]}


@pytest.mark.parametrize(
    "text",
    [
        "file_name,caption_predicted\na,one\nb,three\na,two\n",
        "file_name,caption,caption_predicted\na,human,one\na,human,two\nb,human,three\n",
        "file_name,prediction_1,prediction_2\na,one,two\nb,three,\n",
        '[{"file": "a", "captions": ["one", "two"]}, {"file": "b", "captions": ["three"]}]',
    ],
)
def test_forms(path, text):
    path.write_text(text)
    assert read_predictions(path) == {"a": ["one", "two"], "b": ["three"]}


def test_a_row_that_was_cut_off_is_not_an_empty_caption(path):
    path.write_text("file_name,caption_predicted\na.wav,rain\na.wav")
    with pytest.raises(DivcapError, match=r"line 3: .* ends before the column 'caption_predicted'"):
        read_predictions(path)


@pytest.mark.parametrize(
    "spelling",
    [
        unicodedata.normalize("NFD", "in/a café.wav"),
        " in/a café.wav ",
        ".\\in\\a café.wav",
        "in/a\u00a0café.wav",
    ],
)
def test_a_name_is_found_in_another_spelling(spelling):
    assert match_names([spelling], ["in/a café.wav", "in/a cafe.wav"], "") == {spelling: "in/a café.wav"}


def test_the_exact_name_wins_and_a_tie_is_refused():
    known = [" a.wav", "a.wav"]
    assert match_names([*known, "A.wav"], known, "") == {name: name for name in known}
    with pytest.raises(DivcapError, match="could mean any of"):
        match_names(["./a.wav"], known, "")
