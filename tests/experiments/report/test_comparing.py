"""Files of predictions in a report, and what sets its systems apart."""

import re
from pathlib import Path
from unittest.mock import ANY

import pytest

from datamodules.clips import Clip
from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.metrics import score_captions
from divcap.tables import write_predictions
from divcap.tables.predictions import write_csv
from experiments.report.examples import ExampleChooser
from experiments.report.extremes import ClipScores
from experiments.report.layout import TableLayout
from experiments.report.prediction_files import ReferenceTable
from experiments.report.repeats import Repeats, most_repeated
from experiments.report.sections import read_sections
from experiments.report.tables import section_tables
from experiments.runs import open_run
from tests.support.sounds import tone, write_sound

HUMANS = {"dog": "a dog barks twice", "rain": "heavy rain falls down", "bell": "one bell rings out"}
OURS = {"dog": ["a dog barks twice"], "rain": ["heavy traffic"], "bell": ["<b>wind</b>"]}
THEIRS = {"dog": ["a dog howls"], "rain": ["heavy rain falls down"], "bell": ["silence"]}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("humans.csv"), ("file_name", "caption"), HUMANS.items())
    write_predictions(Path("ours.csv"), OURS)
    write_predictions(Path("theirs.csv"), THEIRS)


def test_clips_are_ranked_by_the_first_caption():
    clips = [Clip(name, (caption,), ()) for name, caption in HUMANS.items()]
    scores = ClipScores(clips, {"ours": OURS | {"bell": ["wind", HUMANS["bell"]]}, "theirs": THEIRS})
    assert scores.worst("ours") == ["bell", "rain", "dog"]
    assert scores.furthest_ahead("ours", "theirs") == ["dog"]
    assert scores.furthest_ahead("theirs", "ours") == ["rain"]


def test_repeats_are_counted_by_caption_and_phrases_do_not_overlap():
    clips = [["A dog barks.", "rain falls in the far distance"], ["a dog barks", "cars in the far distance"]]
    clips.append(["bells in the far distance and in the far distance"])
    phrases = [("in the far distance", 3), ("a dog barks", 2)]
    assert most_repeated(clips) == Repeats(5, [("a dog barks", 2)], phrases)
    assert most_repeated([["rain falls on a roof"]]) == Repeats(1, [], [])


def test_files_alone_make_a_page_with_the_sounds_that_there_are():
    write_sound(Path("sounds/dog.wav"), tone(0.2))
    assert main(["report", "ours.csv", "theirs.csv", "--references=humans.csv", "--audio=sounds"]) == 0
    page = Path("report.html").read_text(encoding="utf-8")
    [differences], worst = (
        re.findall(f'(?s)<details class="{kind}".*?</details>', page) for kind in ("differences", "worst")
    )
    theirs_ahead, ours_ahead = re.findall("(?s)<article>.*?</article>", differences)
    assert "<h4>dog</h4>" in ours_ahead and "<audio" in ours_ahead and "a dog howls" in ours_ahead
    assert "<h4>rain</h4>" in theirs_ahead and "<audio" not in theirs_ahead
    assert "There is no sound to play, because none of this name was found" in theirs_ahead
    assert "Each system is set against the baseline, “ours.csv”" in page
    assert re.findall(r"<h4>([a-z]+)</h4>", worst[1]) == ["bell", "dog", "rain"]
    assert "<audio" in worst[0]
    assert "&lt;b&gt;wind" in page and "<b>" not in page
    assert "never heard" not in page and "Training after MLE" not in page


def test_the_page_compares_with_the_baseline_that_the_user_names():
    assert main(["report", "ours.csv", "theirs.csv", "--references=humans.csv", "--baseline=theirs.csv"]) == 0
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Differences from “theirs.csv”" in page and "“ours.csv” against “theirs.csv”" in page


def test_only_so_many_of_the_extreme_clips_get_a_player():
    write_sound(Path("any.wav"), tone(0.2))
    clips = [Clip(name, (caption,), Path("any.wav")) for name, caption in HUMANS.items()]
    worst = ExampleChooser(clips, {"ours": OURS}, most_extra_players=2).worst()["ours"]
    assert [example.input.recording is not None for example in worst] == [True, True, False]
    assert "to keep the page small" in worst[2].input.absence


def test_sounds_beside_the_table_that_cannot_be_told_apart_are_left_out(capsys):
    for split in ("validation", "evaluation"):
        write_sound(Path(split, "dog.wav"), tone(0.2))
    [section] = read_sections([Path("ours.csv")], ReferenceTable(Path("humans.csv")))
    assert not any(clip.source for clip in section.clips) and "--audio" in capsys.readouterr().err


def table_of(paths, references=None):
    [table] = section_tables(read_sections(paths, references), TableLayout())
    return table


@pytest.fixture
def tested(tiny_run):
    """A run's test clips, and another system's captions for them and for one more."""
    clips = open_run(tiny_run).test_clips()
    captions = {Path(clip.file_name).stem: [clip.captions[0]] for clip in clips}
    write_predictions(Path("other.csv"), captions | {"stray": ["a dog barks"]})
    return clips


def test_a_file_is_scored_on_a_runs_test_clips_and_set_against_its_result(tiny_run, tested, capsys):
    alone = table_of([tiny_run])
    both = table_of([Path("other.csv"), tiny_run])
    expected = score_captions([clip.captions[:1] for clip in tested], [clip.captions for clip in tested])
    assert both.scores == alone.scores | {"other.csv": expected | {"shuffled": ANY}}
    assert alone.baseline.name == "MLE; noise σ=2, no repeats (control)"
    assert both.baseline.name == open_run(tiny_run).system
    assert both.differences["other.csv"]["cider_d"].verdict == "higher, on one seed"
    assert "other.csv: left out: no reference for 1 of 8 clips ('stray')" in capsys.readouterr().err


def test_a_file_whose_names_all_have_a_prefix_is_told_so(tiny_run, tested):
    write_predictions(Path("near.csv"), {f"my_{clip.file_name}": ["a bell rings"] for clip in tested})
    with pytest.raises(DivcapError, match="would match without the prefix 'my_'"):
        read_sections([tiny_run, Path("near.csv")])


def test_a_file_that_lacks_clips_needs_references_on_which_the_runs_are_scored_again(tiny_run, tested):
    write_predictions(Path("part.csv"), {clip.file_name: ["a bell rings"] for clip in tested[:3]})
    with pytest.raises(DivcapError, match=r"part\.csv: does not cover .* 4 of 7 clips .* --overlap"):
        read_sections([tiny_run, Path("part.csv")])
    write_csv(Path("new.csv"), ("file_name", "caption"), [(c.file_name, c.captions[1]) for c in tested])
    [section] = read_sections([tiny_run, Path("part.csv")], ReferenceTable(Path("new.csv"), overlap=True))
    run, clips = open_run(tiny_run), tested[:3]
    expected = score_captions([run.predictions[c.file_name] for c in clips], [c.captions[1:2] for c in clips])
    [table] = section_tables([section], TableLayout())
    assert table.scores[run.system] == expected | {"shuffled": ANY}
    assert [clip.source for clip in section.clips] == [clip.source for clip in clips]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "ours.csv: there are no reference captions to score it by"),
        (["absent.csv"], "absent.csv: no such run folder or file"),
        (["--references=humans.csv", "--audio=."], "holds none of the sounds"),
        (["--references=humans.csv", "--split=test"], "names no splits"),
        (["--references=humans.csv", "--caption-column=words"], "words"),
        (["--references=humans.csv", "--name", "ours.csv", "References"], "as the references' own row is"),
        (["--references=humans.csv", "--published=absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(capsys, arguments, cause):
    assert main(["report", "ours.csv", *arguments]) == 1
    assert cause in capsys.readouterr().err and not Path("report.html").exists()


@pytest.mark.parametrize("flag", ["--overlap", "--audio=.", "--split=test", "--name-column=x"])
def test_a_flag_with_nothing_to_act_on_is_refused(capsys, flag):
    with pytest.raises(SystemExit, match="2"):
        main(["report", ".", flag])
    assert "need" in capsys.readouterr().err.splitlines()[-1]
