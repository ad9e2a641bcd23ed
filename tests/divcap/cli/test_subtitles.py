from divcap.cli.caption_formats import Entry, pieces, timestamp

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
