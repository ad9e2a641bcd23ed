"""Every form of one table reads as the same clips."""

import csv
import io
import json
import unicodedata

import pytest

from divcap.tables import CaptionedClip, read_captions, read_tags

CLIPS = {
    "café.wav": ("A dog barks, then growls", "The café’s door opens; wind blows"),
    "rain 01.wav": ('A man says "hello" twice', "NA", "null"),
    "007": ("An engine idles",),
}
EXPECTED = [CaptionedClip(name, captions) for name, captions in CLIPS.items()]
PAIRS = [(name, caption) for name, captions in CLIPS.items() for caption in captions]
LONG = [("file_name", "caption"), *PAIRS]
WIDE = [
    ("file_name", "caption_1", "caption_2", "caption_3"),
    *((name, *captions, "", "")[:4] for name, captions in CLIPS.items()),
]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def coco(listing, link):
    ids = {name: 100 - number for number, name in enumerate(CLIPS)}
    annotations = [{"id": n, link: ids[name], "caption": text} for n, (name, text) in enumerate(PAIRS)]
    entries = [{"id": ids[name], "file_name": name} for name in reversed(CLIPS)]
    return json.dumps(
        {"info": {}, listing: entries, "annotations": annotations}, indent=1, ensure_ascii=False
    )


RECORDS = [{"file_name": name, "captions": captions} for name, captions in CLIPS.items()]
FORMS = {
    "wide.csv": delimited(WIDE),
    "long.csv": delimited(LONG),
    "lists.jsonl": json_lines(RECORDS),
    "long.jsonl": json_lines({"audio": name, "text": caption} for name, caption in PAIRS),
    "json-lines.txt": json_lines(RECORDS),
    "list.json": json.dumps(RECORDS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "coco.json": coco("images", "image_id"),
    "audio-coco.json": coco("audios", "audio_id"),
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_captions(tmp_path / name)

    return read


@pytest.mark.parametrize("name", FORMS)
def test_each_form_in_each_encoding_with_each_line_end(read, name):
    for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]:
        for end in ["\n", "\r\n", "\r", "\r\r\n"]:
            assert read(FORMS[name].replace("\n", end).encode(encoding), name) == EXPECTED, (encoding, end)


def everywhere(change):
    return lambda rows: [change(row) for row in rows]


def in_header(change):
    return lambda rows: [[change(heading) for heading in rows[0]], *rows[1:]]


HABITS = {
    "clean": lambda rows: rows,
    "capitals": in_header(str.upper),
    "spaced headings": in_header(lambda heading: heading.replace("_", " ").title() + " "),
    "columns reversed": everywhere(lambda row: row[::-1]),
    "index column": lambda rows: [(number or "", *row) for number, row in enumerate(rows)],
    "other columns": lambda rows: [(*rows[0], "caption_id", "notes"), *((*row, 1, "x") for row in rows[1:])],
    "trailing delimiters": everywhere(lambda row: (*row, "", "")),
    "title": lambda rows: [("My captions, 2024; draft",), (), *rows],
    "Excel's hint": lambda rows: [("sep=;",), *rows],
    "empty rows": lambda rows: [part for row in rows for part in (row, (), ("", " "))],
    "header repeated": lambda rows: [*rows[:2], rows[0], *rows[2:]],
    "padded captions": lambda rows: [
        rows[0],
        *((name, *(f" {c} " for c in rest)) for name, *rest in rows[1:]),
    ],
    "broken lines": lambda rows: [(name, *(c.replace(" ", "\n") for c in rest)) for name, *rest in rows],
}


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("rows", [WIDE, LONG], ids=["wide", "long"])
def test_each_habit_with_each_delimiter(read, rows, habit):
    for delimiter in ",;\t|":
        for quoting in [csv.QUOTE_MINIMAL, csv.QUOTE_ALL]:
            text = delimited(HABITS[habit](rows), delimiter=delimiter, quoting=quoting)
            assert read(text) == read(text.rstrip("\n")) == EXPECTED, text


def test_a_wide_row_may_have_gaps_and_stop_early(read):
    clips = read("file_name,caption_1,caption_10,caption_2\na.wav,,ten,two\nb.wav,one\n")
    assert [clip.captions for clip in clips] == [("two", "ten"), ("one",)]


def test_a_quote_in_tab_separated_text_may_be_a_character(read):
    assert read('file_name\tcaption\na.wav\t"Hello" is said\n')[0].captions == ('"Hello" is said',)


def test_a_leading_space_is_part_of_a_name_unless_the_header_has_one_too(read):
    assert read("caption,file_name\nrain, a.wav\n")[0].file_name == " a.wav"
    assert read('caption, file_name\nrain, "a, b.wav"\n')[0].file_name == "a, b.wav"


def test_unicode_forms_of_a_name_are_one_clip(read):
    decomposed = unicodedata.normalize("NFD", "café")
    clips = read(f"file_name,caption\n{decomposed}.wav,{decomposed}\ncafé.wav,犬が吠える\n")
    assert clips == [CaptionedClip(f"{decomposed}.wav", ("café", "犬が吠える"))]


def test_audiocaps_rows_are_joined_by_video(read):
    text = "audiocap_id,youtube_id,start_time,caption\n1,-abc_D,20,rain\n2,xyz,0,wind\n3,-abc_D,20.0,drops\n"
    assert read(text) == [CaptionedClip("-abc_D", ("rain", "drops")), CaptionedClip("xyz", ("wind",))]


def test_one_name_in_two_splits_is_two_clips(read):
    clips = read("file_name,caption,split\na,one,Training\na,two, EVAL\nb,three,val\nc,four,\na,five,train\n")
    assert clips == [
        CaptionedClip("a", ("one", "five"), "train"),
        CaptionedClip("a", ("two",), "test"),
        CaptionedClip("b", ("three",), "validation"),
        CaptionedClip("c", ("four",)),
    ]


def test_json_may_have_missing_cells_and_numbers_for_names(read):
    text = '{"file": 7.0, "caption_1": NaN, "caption_2": null, "caption_3": "rain"}'
    assert read(text, "t.jsonl") == [CaptionedClip("7", ("rain",))]


def test_coco_without_file_names_uses_the_ids(read):
    text = '{"images": [{"id": 4}], "annotations": [{"id": 1, "image_id": 4, "caption": "rain"}]}'
    assert read(text, "t.json") == [CaptionedClip("4", ("rain",))]


def test_tags(tmp_path):
    (tmp_path / "tags.csv").write_text("Tag 2;File Name;Tag 1\nroof;a.wav;rain\n;b.wav;dog\n")
    assert read_tags(tmp_path / "tags.csv") == {"a.wav": ("rain", "roof"), "b.wav": ("dog",)}


@pytest.mark.parametrize(
    ("table", "clips", "captions"),
    [
        ("clotho/clotho_captions_development.csv", 3839, 19195),
        ("clotho/clotho_captions_validation.csv", 1045, 5225),
        ("clotho/clotho_captions_evaluation.csv", 1045, 5225),
        ("audiocaps/train.csv", 49838, 49838),
        ("audiocaps/val.csv", 495, 2475),
        ("audiocaps/test.csv", 975, 4875),
    ],
)
def test_official_tables(real_data, table, clips, captions):
    found = read_captions(real_data / table)
    assert (len(found), sum(len(clip.captions) for clip in found)) == (clips, captions)
    with (real_data / table).open(encoding="utf-8", newline="") as file:
        names = {row.get("file_name") or row["youtube_id"] for row in csv.DictReader(file)}
    assert {clip.file_name for clip in found} == names
