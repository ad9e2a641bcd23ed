"""A table that could be misread is refused, with the file, the place and the cause."""

import gzip
import random
from contextlib import suppress

import pytest

from divcap.errors import DivcapError
from divcap.tables import read_captions, read_predictions, read_tags
from divcap.tables.documents import MAX_TABLE_BYTES
from divcap.tables.rows import MAX_CAPTION_CHARACTERS, MAX_CAPTIONS_PER_CLIP

START = "file_name,caption\na.wav,rain\n"
RECORD = '{"file_name": "a.wav", "caption": "rain"}\n'
COCO = '{"audios": [{"id": 1, "file_name": "a"}, %s], "annotations": [{"audio_id": %d, "caption": "rain"}]}'

CASES = [
    ("", "", "is empty"),
    ("file_name,caption\n", "", "has no rows"),
    ("a.wav,rain\n", "", "no header with the columns file_name and caption"),
    ("Title\nfile_name,caption,File Name\na,b,c\n", "line 2", "two columns are called 'file_name'"),
    (START + "b.wav,wind, then rain\n", "line 3", "3 cells, but the header has 2"),
    (START + "b.wav;wind\n", "line 3", "ends before the column 'caption'"),
    (START + 'b.wav,"wind\nc.wav,hail\n', "line 3", "never closed"),
    (START + 'b.wav,"wind\nc.wav,"hail"\n', "line 3", "does not end at its closing quote"),
    ("Title\n\n" + START + 'b.wav,"two\nlines"\n\n,wind\n', "line 8", "file name is empty"),
    (START + "b.wav,\nc.wav, \n", "line 3", "'b.wav' has no caption (nor have 1 more"),
    (START + "#NAME?,wind\n", "line 3", "a spreadsheet replaced the file name"),
    (START + "b.wav,\"['wind', 'hail']\"\n", "line 3", "a list written as text"),
    (START + "b.wav,\x1b[32mwind\x1b[0m\n", "line 3", "escape code"),
    ("file_name,caption,split\na,rain,holdout\n", "line 2", "unknown split 'holdout'"),
    ("youtube_id,start_time,caption\nx,0,rain\nx,30,wind\n", "line 3", "starts at both '0' and '30'"),
    (
        (START + "b.wav,비가 지붕에 떨어진다 책 치\n").encode("cp949"),
        "",
        "neither UTF-8, UTF-16 nor Windows-1252",
    ),
    ((START + "b.wav,wind").encode("utf-16")[:-1], "", "is damaged"),
    (b"PK\x03\x04\x14\x00", "", "workbook"),
    (gzip.compress(START.encode(), mtime=0), "", "gzip"),
    (bytes(range(256)), "", "binary"),
    (RECORD + '{"file_name": "b.wav",\n', "line 3", "not valid JSON"),
    (RECORD + '\n{"file_name": "b.wav"}\n', "line 3", "needs the keys file_name and caption"),
    (RECORD + '{"file": "b", "caption": "x", "caption": "y"}', "from line 2", "the key 'caption' twice"),
    (
        RECORD + '{"file_name": "b", "fileName": "c", "caption": "x"}',
        "line 2",
        "called 'file_name' and 'fileName'",
    ),
    (RECORD + '{"file_name": "b", "caption": true}', "line 2", "expected text, found true"),
    (RECORD + '{"file": "b\\u0000", "caption": "x"}', "line 2", "holds a NUL"),
    (RECORD + '{"file": "b", "caption": "\\ud83d"}', "line 2", "half of a Unicode character"),
    (RECORD + "[" * 100_000, "line 2", "nested too deeply"),
    (f"[{RECORD}, 3]", "record 2", "expected an object"),
    (COCO % ('{"id": 2, "file_name": "b"}', 3), "annotation 1", "'3', is not among the audios"),
    (COCO % ('{"id": 1, "file_name": "b"}', 1), "audios entry 2", "needs an id of its own"),
    (COCO % ('{"id": 2}', 2), "audios entry 2", "has no file name"),
    (START + "b.wav," + "x" * (MAX_CAPTION_CHARACTERS + 1), "line 3", "limit of 10,000 characters"),
    (START + "b.wav," + "x" * 200_000, "line 3", "a cell is longer than"),
    (START + "a.wav,rain\n" * MAX_CAPTIONS_PER_CLIP, "line 1002", "limit of 1,000 captions"),
]


@pytest.fixture
def table(tmp_path):
    return tmp_path / "table.txt"


@pytest.mark.parametrize(("content", "place", "cause"), CASES, ids=[case[2] for case in CASES])
def test_the_message_names_the_file_the_place_and_the_cause(table, content, place, cause):
    table.write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(DivcapError) as refusal:
        read_captions(table)
    assert str(refusal.value).startswith(f"{table}, {place}: " if place else f"{table}: ")
    assert cause in str(refusal.value)


def test_a_table_at_the_limits_is_read(table):
    table.write_text(START + "a.wav,wind\n" * (MAX_CAPTIONS_PER_CLIP - 2) + "a.wav," + "x" * 10_000)
    (clip,) = read_captions(table)
    assert (len(clip.captions), len(clip.captions[-1])) == (MAX_CAPTIONS_PER_CLIP, MAX_CAPTION_CHARACTERS)


@pytest.mark.parametrize("read", [read_captions, read_predictions, read_tags])
def test_files_that_cannot_be_read(table, read):
    for path in [table, table.parent]:
        with pytest.raises(DivcapError, match="cannot read"):
            read(path)


def test_a_table_beyond_the_limit_is_refused(table):
    with table.open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(DivcapError, match="limit of 512 MiB"):
        read_captions(table)
    table.unlink()


@pytest.mark.parametrize(("row", "cause"), [("b,", "'b' has no tag"), ("a,dog", "'a' already has a row")])
def test_bad_tags(table, row, cause):
    table.write_text(f"file_name,tag_1\na,rain\n{row}\n")
    with pytest.raises(DivcapError, match=f"line 3: {cause}"):
        read_tags(table)


@pytest.mark.parametrize(
    "sample", [START + 'é,"a, b"\n', RECORD * 2, COCO % ('{"id": 2, "file_name": "b"}', 2)]
)
def test_a_damaged_table_is_read_or_refused_but_never_crashes(table, sample):
    draw, readable = random.Random(0), 0
    for _ in range(300):
        content = bytearray(sample.encode(draw.choice(["utf-8", "utf-16", "cp1252"])))
        start = draw.randrange(len(content))
        content[start : start + draw.randrange(4)] = draw.choices(
            b'"\n\r\t,;[]{}\\0\0\xe9\x81', k=draw.randrange(3)
        )
        table.write_bytes(content)
        with suppress(DivcapError):
            assert all(clip.file_name and clip.captions for clip in read_captions(table))
            readable += 1
    assert 0 < readable < 300
