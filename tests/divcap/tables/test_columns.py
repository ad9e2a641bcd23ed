"""Which column is read, and when the choice is refused."""

import json

import pytest

from divcap.errors import DivcapError
from divcap.tables import CaptionedClip, ColumnChoice, read_captions, read_predictions

OFFERING = ColumnChoice(option="--{}-column")


@pytest.fixture
def table(tmp_path):
    def write(content, name="table.txt"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (
            read_predictions,
            'file,predictions,caption\na,"[4, 2]",a dog\n',
            "'predictions' holds values such as",
        ),
        (read_predictions, "file,pred\na,\"tensor([4, 2], device='cuda:0')\"\n", "not captions"),
        (read_predictions, [{"file": "a", "prediction": [4, 2]}], "not captions"),
        (read_predictions, [{"file": "a", "tokens": ["a", "dog"]}], "not captions"),
        (read_captions, "file,caption\na dog barks,a.wav\n", "not captions"),
        (read_predictions, "file,prediction,candidate\na,a dog,a cat\n", "any of 'prediction', 'candidate'"),
        (read_predictions, "file,caption,beam_search\na,a dog,a cat\n", "any of 'caption', 'beam_search'"),
        (read_captions, "file,caption,reference\na,a dog,a cat\n", "any of 'caption', 'reference'"),
        (
            read_predictions,
            [{"file": "a", "caption": "x", "prediction": "y"}, {"file": "b", "caption": "z"}],
            "some records have 'prediction', and others only 'caption'",
        ),
    ],
)
def test_an_unclear_or_wrong_column_is_refused_with_the_option(table, read, content, cause):
    with pytest.raises(DivcapError, match=f"{cause}.* --caption-column$"):
        read(table(content), OFFERING)


@pytest.mark.parametrize(
    "content",
    [
        "file,prediction,candidate\na,a dog,a dog\n",
        "file,caption,model,output_score\na,a dog,cnn14,0.5\n",
        "id,file,caption,text\n1,a,a dog,some notes\n",
        {"a": "a dog"},
        {"a": [{"caption": "a dog"}], "b": [{"caption": "rain"}]},
        {"0": {"file": "a", "caption": "a dog"}},
        {"file": {"0": "a"}, "caption": {"0": "a dog"}},
        {"file": ["a"], "caption": ["a dog"]},
        {"file": "a", "captions": [{"id": 7, "caption": "a dog"}]},
        {"name": "mine", "description": "a set", "data": [{"file": "a", "caption": "a dog"}]},
    ],
    ids=str,
)
def test_a_clear_choice_is_read(table, content):
    assert read_predictions(table(content))["a"] == ["a dog"]
    if "caption" in str(content):
        assert read_captions(table(content))[0] == CaptionedClip("a", ("a dog",))


def test_a_named_column_is_read_whatever_it_holds(table):
    path = table("file,take,caption,digits\na,b,a dog,4 2\n")
    assert read_captions(path, ColumnChoice("Take", "digits")) == [CaptionedClip("b", ("4 2",))]


def test_one_clip_with_numbered_annotations_is_not_named_by_them(table):
    assert read_captions(table("id,audio,caption\n1,a,rain\n2,a,wind\n")) == [
        CaptionedClip("a", ("rain", "wind"))
    ]


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("id,path,caption\n1,TODO,rain\n2,TODO,wind\n", ["1", "2"]),
        ("audio,name,caption\nnone,a,rain\nnone,b,wind\n", ["a", "b"]),
        ("file,take,caption\nx.wav,a.wav,rain\nx.wav,b.wav,wind\n", ["a.wav", "b.wav"]),
        ("recording,caption\na.wav,rain\n", ["a.wav"]),
        ("key,source,caption\na1,a.wav,rain\na2,a.wav,wind\n", ["a.wav"]),
        ("id,source,start,caption\na,x.wav,0,rain\nb,y.wav,9,wind\n", ["a", "b"]),
        ("id,link,caption\na,https://example.org/1.wav,rain\n", ["a"]),
        ("file,caption\n./a.wav,rain\nin/../a.wav,wind\n", ["./a.wav"]),
        ("file,caption\n['a.wav'],rain\n\"('b.wav',)\",wind\n", ["a.wav", "b.wav"]),
        ({"file": ["a"], "captions": ["rain", "wind"]}, ["a"]),
        ("a.wav,rain falls\nb.wav,wind blows\n", ["a.wav", "b.wav"]),
        ("a.wav#0\train falls\t\na.wav#1\twind blows\t\n", ["a.wav"]),
        ("a|rain falls, then stops\n\nb|wind blows\n", ["a", "b"]),
    ],
    ids=str,
)
def test_the_values_show_what_names_the_clips(table, content, names):
    assert [clip.file_name for clip in read_captions(table(content))] == names


@pytest.mark.parametrize(
    "content",
    [
        "the take,what I heard\na.wav,rain falls\n",
        "a.wav,rain falls,a dog barks\n",
        "a dog barks,rain falls on it\n",
    ],
)
def test_an_unclear_table_is_not_taken_for_one_without_a_header(table, content):
    with pytest.raises(DivcapError, match="no header"):
        read_captions(table(content))


@pytest.mark.parametrize(
    "form", ["<s>{}</s><pad>", "<SOS> {} <EOS>", "[CLS] {} [SEP] [PAD]", "<|en|>{}<|im_end|>"]
)
def test_markers_are_not_part_of_a_caption(table, form):
    (clip,) = read_captions(table([{"file": "a", "caption": form.format("a <unk> hums [end]")}]))
    assert clip.captions == ("a <unk> hums [end]",)


def test_lists_keyed_by_split(table):
    path = table({split: [{"file": "a", "caption": "rain"}] for split in ("train", "val")})
    assert [clip.split for clip in read_captions(path)] == ["train", "validation"]


def test_windows_are_joined_in_order_of_time(table):
    rows = "file;caption_predicted;start;end\na;three;100;110\na;one;0;9,5\na;two;9,5;100\n"
    assert read_predictions(table(rows)) == {"a": ["one two three"]}
    with pytest.raises(DivcapError, match=r"line 5: .* are not seconds"):
        read_predictions(table(rows + "a;four;;\n"))


def test_yaml_keeps_spellings(table):
    assert read_captions(table("007: [no, null]\n", "t.yaml")) == [CaptionedClip("007", ("no",))]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a: rain\na: wind\n", "the key 'a' twice"), ("a: b\nc: d: e\n", "line 2: not valid YAML")],
)
def test_bad_yaml(table, text, cause):
    with pytest.raises(DivcapError, match=cause):
        read_captions(table(text, "t.yml"))


@pytest.mark.parametrize(
    "caption", ["pássaros água são não água", "un bébé pleure à côté", "hyvää päivää", "a\u00a0b"]
)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-16-le"])
def test_only_an_encoding_that_is_not_unicode_is_mentioned(tmp_path, capsys, caption, encoding):
    (tmp_path / "t.csv").write_text(f"file_name,caption\na\u00a0b.wav,{caption}\n", encoding)
    assert read_captions(tmp_path / "t.csv") == [CaptionedClip("a\u00a0b.wav", (" ".join(caption.split()),))]
    assert ("read as Windows-1252" in capsys.readouterr().err) == (encoding == "cp1252")


@pytest.mark.parametrize("caption", ["a €5 × 2 ™", "a \u200bdog", "“é”", "犬", "🐶 🐶", "™©€♪" * 20 + "é"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_not_taken_for_windows_1252(tmp_path, caption, encoding):
    (tmp_path / "t.csv").write_text(f"file_name,caption\na.wav,{caption}\n", encoding)
    assert read_captions(tmp_path / "t.csv") == [CaptionedClip("a.wav", (caption,))]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_may_come_only_at_the_end_of_a_large_table(tmp_path, encoding):
    (tmp_path / "t.json").write_text(" " * 11_000_000 + '{"a.wav": "a café"}', encoding)
    assert read_captions(tmp_path / "t.json") == [CaptionedClip("a.wav", ("a café",))]
