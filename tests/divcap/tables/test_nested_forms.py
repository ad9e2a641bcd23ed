"""Chat records, captions in objects of their own, and names that number their captions."""

import json

import pytest

from divcap.errors import DivcapError
from divcap.tables import CaptionedClip, ColumnChoice, read_captions, read_predictions

PROMPT = "Say what you hear."
USER = {"role": "user", "content": f"<audio>{PROMPT}"}
ANSWER = {"role": "assistant", "content": "rain falls"}
TEXT = {"type": "text", "text": PROMPT}


def asked_with(*parts):
    return [{"role": "user", "content": list(parts)}, ANSWER]


CHATS = {
    "messages": {"messages": [{"role": "system", "content": "Be brief."}, USER, ANSWER], "audios": ["a.wav"]},
    "from and value": {
        "id": "17",
        "audio": "a.wav",
        "conversations": [{"from": "human", "value": PROMPT}, {"from": "gpt", "value": "rain falls"}],
    },
    "an answer in parts": {
        "audio": {"bytes": None, "path": "a.wav"},
        "messages": [USER, {"role": "Assistant", "content": [{"type": "text", "text": "rain falls"}]}],
    },
    "an audio part": {
        "id": 3,
        "messages": asked_with({"type": "audio", "audio": "a.wav", "text": None}, TEXT),
    },
    "a URL part": {"conversation": asked_with(TEXT, {"type": "audio_url", "audio_url": {"url": "a.wav"}})},
    "audio in the turn": {"messages": [USER | {"audio": "a.wav"}, ANSWER]},
    "audio in the prompt": {
        "messages": [{"role": "user", "content": "1: <audio>a.wav</audio> What?"}, ANSWER]
    },
    "bare turns": asked_with({"type": "audio", "path": "a.wav"}, TEXT),
    "a caption beside a longer talk": {
        "audio": "a.wav",
        "caption": "rain falls",
        "messages": [USER, ANSWER, USER, {"role": "assistant", "content": "It is loud."}],
    },
}


@pytest.fixture
def table(tmp_path):
    def write(content, name="table.txt"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", CHATS)
def test_the_assistants_turn_is_the_caption(table, form):
    record = CHATS[form]
    files = [(record, 1), ([record] * 2, 2), (f"{json.dumps(record)}\n" * 2, 2)]
    if isinstance(record, dict):
        files.append(({"data": [record] * 2}, 2))
    for content, records in files:
        assert read_captions(table(content)) == [CaptionedClip("a.wav", ("rain falls",) * records)]
        assert read_predictions(table(content)) == {"a.wav": ["rain falls"] * records}


def test_a_chat_beside_a_prediction_is_the_reference(table):
    path = table([CHATS["messages"] | {"prediction": "it rains"}])
    assert read_captions(path)[0].captions == ("rain falls",)
    assert read_predictions(path) == {"a.wav": ["it rains"]}


def test_chats_keyed_by_clip(table):
    assert read_predictions(table({"a": [USER, ANSWER], "b": [USER]})) == {"a": ["rain falls"], "b": [""]}
    with_audio = {name: asked_with({"audio": f"{name}.wav"}) for name in "abc"}
    assert list(read_predictions(table(with_audio))) == ["a.wav", "b.wav", "c.wav"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([{"audio": "a.wav", "messages": [USER, ANSWER] * 2}], "record 1: the assistant has 2 turns"),
        ([{"audio": "a.wav", "messages": [USER]}], "'a.wav' has no caption"),
        ([{"audios": ["a.wav", "b.wav"], "messages": [USER, ANSWER]}], "belongs to one file"),
        (f"audio\tmessages\na.wav\t{[USER, ANSWER]}\n", "a list written as text"),
    ],
)
def test_a_chat_that_has_no_one_caption_for_one_file_is_refused(table, content, cause):
    with pytest.raises(DivcapError, match=cause):
        read_captions(table(content))


@pytest.mark.parametrize(
    "fields",
    [
        {"sentences": [{"tokens": ["x"], "raw": "rain falls", "sentid": 0}]},
        {"sentences": {"raw": "rain falls"}},
        {"sentences": [{"tokens": ["rain", "falls"]}]},
        {"captions": [{"cap_id": "1", "tokens": "rain falls"}]},
        {"captions": [{"Text": "rain falls", "from": "human"}]},
        {"captions": [{"text": "rain falls", "speaker": "Ann"}]},
        {"sentences_raw": ["rain falls"], "sentences_tokens": [["rain", "falls"]]},
    ],
    ids=str,
)
def test_a_caption_in_an_object_of_its_own(table, fields):
    clip = {"filepath": "val2014", "filename": "a.wav", "split": "restval", **fields}
    for listing in ("images", "audios"):
        path = table({listing: [clip], "dataset": "yard"})
        assert read_captions(path) == [CaptionedClip("a.wav", ("rain falls",), "train")]


def test_an_inner_key_can_be_named(table):
    path = table([{"file": "a", "captions": [{"text": "rain falls", "French": "il pleut"}]}])
    assert read_captions(path, ColumnChoice(caption="French")) == [CaptionedClip("a", ("il pleut",))]


@pytest.mark.parametrize("suffix", [".wav", ".jpg", ""])
def test_a_number_after_a_name_orders_the_clips_captions(table, suffix):
    rows = [("a", 0, "it rains hard"), ("b", 0, "wind blows"), ("a", 10, "it drips"), ("a", 2, "it pours")]
    pairs = [(f"{name}{suffix}#{number}", caption) for name, number, caption in rows]
    expected = {f"a{suffix}": ["it rains hard", "it pours", "it drips"], f"b{suffix}": ["wind blows"]}
    lines = "".join(f"{name}\t{caption}\n" for name, caption in pairs)
    for content in (lines, "id\tcaption\n" + lines, dict(pairs)):
        assert read_predictions(table(content)) == expected
        assert {clip.file_name: list(clip.captions) for clip in read_captions(table(content))} == expected


@pytest.mark.parametrize(
    ("names", "clips"),
    [
        (["a.wav#1", "a.wav#2", "b.wav"], ["a.wav", "b.wav"]),
        (["take#0.wav", "take#1.wav"], ["take#0.wav", "take#1.wav"]),
        (["take#1", "take#2"], ["take#1", "take#2"]),
        (["Take #0", "Take #1"], ["Take #0", "Take #1"]),
        (["take#0", "take#1", "rain"], ["take#0", "take#1", "rain"]),
    ],
    ids=str,
)
def test_a_number_that_may_be_part_of_the_name_stays(table, names, clips):
    path = table("file,caption\n" + "".join(f"{name},rain\n" for name in names))
    assert [clip.file_name for clip in read_captions(path)] == clips


def test_one_column_is_a_table_where_no_names_are_needed(table):
    clips = read_captions(table("caption\nrain falls\nwind\n"), ColumnChoice(by_position=True))
    assert [clip.captions for clip in clips] == [("rain falls",), ("wind",)]
