import pytest

from divcap.cli.caption_formats import Entry, pieces, timestamp
from divcap.tables import read_predictions
from divcap.text.subtitles import same_sounds, subtitle

CUES = [(0, 30, ["rain", "", "a\n\ndog"]), (30, 60, [" "]), (3600, 3600.0001, ["<b> --> R&B"])]
ENTRIES = [Entry("a.wav", "a.wav", lines, (start, end)) for start, end, lines in CUES]


def test_rounding_carries_into_minutes_and_hours():
    assert timestamp(3599.9996) == "01:00:00.000"
    assert timestamp(360_061.25, ",") == "100:01:01,250"


def test_srt_has_no_empty_cue_or_line():
    assert "".join(pieces(ENTRIES, "srt", timed=True)) == (
        "1\n00:00:00,000 --> 00:00:30,000\nrain\na dog\n\n2\n01:00:00,000 --> 01:00:00,001\n<b> -> R&B\n\n"
    )


def test_vtt_keeps_markup_as_text():
    assert "".join(pieces(ENTRIES, "vtt", timed=True)) == (
        "WEBVTT\n\n00:00:00.000 --> 00:00:30.000\nrain\na dog\n\n"
        "01:00:00.000 --> 01:00:00.001\n&lt;b&gt; --&gt; R&amp;B\n\n"
    )


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        ("a dog barks", "[dog barks]"),
        (
            "a man is speaking while the birds chirp in the background and wind blows",
            "[man speaking, birds chirp, wind blows]",
        ),
        ("the sound of an engine can be heard", "[engine]"),
        ("a", "[a]"),
        ("", ""),
    ],
)
def test_a_subtitle_has_no_articles_or_fillers(caption, expected):
    assert subtitle(caption) == expected


def test_a_repeat_is_the_same_sounds_in_other_words():
    assert same_sounds("a dog barks", "dogs are barking loudly")
    assert not same_sounds("a person coughs", "a person sneezes")
    assert same_sounds("a man speaks and a dog barks", "dogs are barking as a man talks")


@pytest.mark.parametrize(
    "both", ["a man speaks and a dog barks", "a man speaks as wind blows and a dog barks"]
)
def test_a_caption_with_one_more_sound_is_no_repeat(both):
    fewer = both.rpartition(" and ")[0]
    assert not same_sounds(fewer, both) and not same_sounds(both, fewer)


def test_a_doubtful_clip_is_marked_in_text_that_can_still_be_scored(tmp_path):
    entries = [Entry(name, name, ["rain"], confidence=each) for name, each in (("a", 0.31), ("b", 0.5))]
    text = "".join(pieces(entries, "text", timed=False))
    assert text == "a  (doubtful: confidence 0.31)\n  rain\nb\n  rain\n"
    (path := tmp_path / "out.txt").write_text(text)
    assert dict(read_predictions(path)) == {"a": ["rain"], "b": ["rain"]}


def test_a_cues_brackets_are_not_scored(tmp_path):
    (path := tmp_path / "walk.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\n[dog barks]\n")
    assert dict(read_predictions(path)) == {"walk": ["dog barks"]}
