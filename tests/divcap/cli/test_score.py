import csv
import json
import os
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

import divcap
from divcap.cli.main import main
from divcap.metrics import score_captions, score_clips, score_shuffled
from divcap.metrics.bootstrap import compare
from divcap.tables import write_predictions
from divcap.tables.predictions import write_csv
from tests.support.fake_java import bare_machine, write_corenlp, write_java
from tests.support.random_captions import random_clips

NAMES = ["café.wav", " spaced.wav", *(f"{number}.wav" for number in range(6))]
HUMANS, OURS, THEIRS = random_clips(0, 8), random_clips(1, 8, (1, 3)), random_clips(2, 8, (1, 1))
THIRD, THIRD_NAME = random_clips(3, 8, (2, 2)), "=a_b&c.csv"


def save(path, captions, names=NAMES):
    write_predictions(Path(path), dict(zip(names, captions, strict=True)))


def save_references(splits):
    rows = [(name, *captions, split) for name, captions, split in zip(NAMES, HUMANS, splits, strict=True)]
    write_csv(Path("humans.csv"), ["file_name", *(f"caption_{n}" for n in range(1, 6)), "split"], rows)


def clip_rows():
    return list(csv.DictReader(Path("clips.csv").read_text(encoding="utf-8").splitlines()))


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Runs the command, checks its exit status, and returns its output and its messages."""
    monkeypatch.chdir(tmp_path)
    save_references([""] * 8)
    save("ours.csv", OURS)
    save("theirs.csv", THEIRS)

    def score(*arguments, others=(), status=0):
        assert main(["score", "ours.csv", *others, "--references", "humans.csv", *arguments]) == status
        out, err = capsys.readouterr()
        assert bool(out) != bool(status)
        return json.loads(out) if out and "--json" in arguments else out, err

    return score


def test_json_and_text(score):
    expected = score_captions(OURS, HUMANS)
    assert score("--json") == (
        expected,
        "divcap: humans.csv: names from 'file_name', captions from 'caption_1' to 'caption_5'\n"
        "divcap: ours.csv: names from 'file_name', captions from 'caption_predicted'\n",
    )
    lines = dict(line.split() for line in score()[0].splitlines())
    assert list(lines) == list(expected)
    assert (lines["cider_d"], lines["vocab_size"]) == (f"{expected['cider_d']:.4f}", "7")


def test_clips_are_matched_by_name_whatever_their_order_and_spelling(score):
    save("ours.csv", OURS[::-1], [unicodedata.normalize("NFD", name.strip()) for name in NAMES[::-1]])
    assert score("--json")[0] == score_captions(OURS, HUMANS)


def test_missing_and_unknown_clips_are_refused_unless_the_overlap_is_asked_for(score):
    save("ours.csv", OURS[:7], [*NAMES[:6], "stray.wav"])
    gaps = "no prediction for 2 of 8 clips ('4.wav', '5.wav'); no reference for 1 of 7 clips ('stray.wav')"
    assert f"ours.csv: does not match humans.csv: {gaps}. Pass --overlap" in score(status=1)[1]
    scores, note = score("--overlap", "--json")
    assert scores == score_captions(OURS[:6], HUMANS[:6])
    assert gaps in note


@pytest.mark.parametrize(
    ("names", "cause"),
    [(["x", "y"], "no file name is also in humans.csv"), (["0.wav", "./0.wav"], "name the same clip")],
)
def test_names_that_the_overlap_cannot_mend(score, names, cause):
    save("ours.csv", OURS[:2], names)
    assert cause in score("--overlap", status=1)[1]


def test_a_split_of_the_references(score):
    assert "names no splits" in score("--split", "test", status=1)[1]
    save_references(["train"] * 5 + ["test"] * 3)
    save("ours.csv", OURS[5:], NAMES[5:])
    assert "Choose one of train, test with --split" in score(status=1)[1]
    assert "no clip is in the validation split" in score("--split", "val", status=1)[1]
    assert score("--split", "evaluation", "--json")[0] == score_captions(OURS[5:], HUMANS[5:])


def test_a_name_in_two_splits_needs_a_choice(score):
    Path("humans.csv").write_text("file_name,caption,split\na,rain,train\na,wind,test\n")
    save("ours.csv", [["wind"]], ["a"])
    assert "'a' in several splits" in score("--overlap", status=1)[1]
    scores, note = score("--split", "test", "--json")
    assert scores["rouge_l"] == 1
    assert "CIDEr-D is 0 for a single clip" in note


def test_per_clip_scores(score):
    score("--per-clip", "clips.csv")
    rows, expected = clip_rows(), score_clips(OURS, HUMANS)
    assert [row.pop("file_name") for row in rows] == NAMES
    assert list(rows[0]) == list(expected)
    assert [float(row["cider_d"]) for row in rows] == expected["cider_d"].tolist()
    assert [row["mbleu_4"] == "" for row in rows] == [len(captions) == 1 for captions in OURS]


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("humans.csv", "reads this file"),
        ("theirs.csv", "no record of writing"),
        (".", "it is a folder"),
        ("ours.csv/clips.csv", "cannot write"),
    ],
)
def test_per_clip_scores_replace_no_file_of_the_users(score, target, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in score("--per-clip", target, status=1)[1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_per_clip_scores_replace_their_own_file_or_a_forced_one(score):
    score("--per-clip", "theirs.csv", "--force")
    first = Path("theirs.csv").read_text()
    save("ours.csv", THEIRS)
    score("--per-clip", "theirs.csv")
    assert "cider_d" in first
    assert Path("theirs.csv").read_text() != first


def test_against_another_system(score):
    ours, theirs = score_captions(OURS, HUMANS), score_captions(THEIRS, HUMANS)
    interval = compare(OURS, THEIRS, HUMANS)["cider_d"]
    flat = score("--against", "theirs.csv", "--json")[0]
    found = [flat[f"cider_d{end}"] for end in ["", "_against", "_difference", "_low", "_high"]]
    expected = [ours["cider_d"], theirs["cider_d"], interval.difference, interval.low, interval.high]
    assert found == pytest.approx(expected)
    assert {"mbleu_4", "vocab_size_difference"} <= set(flat)
    assert not {"mbleu_4_difference", "vocab_size_low"} & set(flat)

    lines = {line.split()[0]: line for line in score("--against", "theirs.csv")[0].splitlines()}
    assert lines["metric"].split()[1:3] == ["ours.csv", "theirs.csv"]
    assert lines["cider_d"].endswith(f"[{interval.low:+.4f}, {interval.high:+.4f}]")
    assert lines["mbleu_4"].split()[2:] == ["-"] * 3


def test_two_systems_are_compared_on_the_clips_that_both_have(score):
    save("ours.csv", OURS[:6], NAMES[:6])
    save("theirs.csv", THEIRS[2:], NAMES[2:])
    flat = score("--against", "theirs.csv", "--overlap", "--json")[0]
    assert flat["cider_d"] == score_captions(OURS[2:6], HUMANS[2:6])["cider_d"]
    assert flat["cider_d_against"] == score_captions(THEIRS[2:6], HUMANS[2:6])["cider_d"]
    save("theirs.csv", THEIRS[6:], NAMES[6:])
    assert "no clip in common" in score("--against", "theirs.csv", "--overlap", status=1)[1]


def test_the_new_scores_have_intervals(score):
    save("train.csv", OURS[:3], NAMES[:3])
    options = ["--training-captions", "train.csv", "--training-caption-column", "caption_predicted"]
    flat = score("--against", "theirs.csv", "--json", *options)[0]
    for key in ("coverage", "retrieval_at_10", "self_bleu", "novel_share"):
        assert flat[f"{key}_low"] <= flat[f"{key}_difference"] <= flat[f"{key}_high"]


def test_the_novel_share_counts_the_training_split_of_every_given_table(score):
    save("ours.csv", [["rain falls"], ["a dog barks"], ["wind"], ["a bell"]] * 2)
    Path("a.csv").write_text("file,caption,split\na,Rain falls.,train\nb,A dog barks,test\n")
    Path("b.csv").write_text("file,caption\na,wind\n")
    assert "novel_share" not in score("--json")[0]
    assert score("--json", "--training-captions", "a.csv")[0]["novel_share"] == 0.75
    both = ["--training-captions", "a.csv", "--training-captions", "b.csv"]
    assert score("--json", "--per-clip", "clips.csv", *both)[0]["novel_share"] == 0.5
    assert [row["novel_share"] for row in clip_rows()] == ["0.0", "1.0"] * 4
    assert "reads this file" in score("-o", "b.csv", *both, status=1)[1]
    Path("a.csv").write_text("file,caption,split\nb,A dog barks,test\n")
    assert "a.csv: no clip is in the train split" in score(*both, status=1)[1]


def test_against_the_same_captions_shuffled(score):
    save("ours.csv", HUMANS)
    flat, notes = score("--against-shuffled", "--json")
    control = score_shuffled(HUMANS, HUMANS)
    assert flat["coverage_against"] == pytest.approx(control.scores["coverage"])
    assert flat["cider_d_mean_low"] == pytest.approx(control.gains["cider_d_mean"].low)
    assert "cannot be told apart" not in notes

    save("ours.csv", [HUMANS[0]] * 8)
    table, notes = score("--against-shuffled")
    assert table.split()[:3] == ["metric", "ours.csv", "shuffled"]
    assert "ours.csv: its captions cannot be told apart from shuffled ones" in notes


def test_a_plugins_metric(score, monkeypatch):
    Path("my_metrics.py").write_text(
        "import divcap\n"
        "@divcap.register_metric('captions')\n"
        "def captions(predictions, references): return sum(map(len, predictions))\n"
        "@divcap.register_metric('clashing')\n"
        "def clashing(predictions, references): return {'coverage': 1}\n"
    )
    monkeypatch.setenv("DIVCAP_PLUGINS", "my_metrics")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(divcap.__file__).parents[1]), "."]))

    def run(*options):
        command = ["-m", "divcap", "score", "ours.csv", "--references", "humans.csv", *options]
        return subprocess.run([sys.executable, *command], capture_output=True, text=True, check=False)

    flat = json.loads(run("--metric", "captions", "--against", "theirs.csv", "--json", "-o", "t.md").stdout)
    assert (flat["captions"], flat["captions_against"]) == (sum(map(len, OURS)), 8)
    assert "| captions |" in Path("t.md").read_text(encoding="utf-8")
    assert "must give numbers under new names, and gave coverage" in run("--metric", "clashing").stderr
    monkeypatch.delenv("DIVCAP_PLUGINS")
    assert "no metric is named 'absent'" in score("--metric", "absent", status=1)[1]


@pytest.fixture
def three(score):
    """The other files, for a comparison of three systems."""
    save(THIRD_NAME, THIRD)
    return ["theirs.csv", THIRD_NAME]


def test_several_systems_are_each_compared_with_the_first(score, three):
    records = score("--json", others=three)[0]
    assert [record["system"] for record in records] == ["ours.csv", *three]
    assert records[0] == {"system": "ours.csv", "tested_on": "humans.csv, 8 clips"} | score("--json")[0]
    lines = {line.split()[0]: line for line in score(others=three)[0].splitlines()}
    for record, system in zip(records[1:], (THEIRS, THIRD), strict=True):
        paired = compare(system, OURS, HUMANS)["cider_d"]
        found = [record[f"cider_d{end}"] for end in ("", "_difference", "_low", "_high")]
        own = score_captions(system, HUMANS)["cider_d"]
        assert found == pytest.approx([own, paired.difference, paired.low, paired.high])
        cells = f"{own:.4f} {paired.difference:+.4f} [{paired.low:+.4f}, {paired.high:+.4f}]"
        assert cells in " ".join(lines["cider_d"].split())
    assert ["mbleu_4_low" in record for record in records] == [False, False, True]


def test_the_table_is_written_in_every_form(score, three):
    outputs = [f"-ot.{suffix}" for suffix in ("csv", "json", "md", "tex")]
    records = score("--json", *outputs, others=three)[0]
    assert json.loads(Path("t.json").read_text()) == records
    rows = list(csv.DictReader(Path("t.csv").read_text().splitlines()))
    assert rows[2]["system"] == f"'{THIRD_NAME}" and rows[0]["cider_d_low"] == ""
    assert float(rows[2]["cider_d_low"]) == records[2]["cider_d_low"]
    markdown, latex = (Path(name).read_text(encoding="utf-8") for name in ("t.md", "t.tex"))
    bounds = f"{records[2]['cider_d_low']:+.3f}, {records[2]['cider_d_high']:+.3f}"
    assert bounds in markdown.splitlines()[-1] and bounds in latex.splitlines()[-3]
    assert "Differences are from ours.csv" in markdown
    assert r"| =a\_b&c.csv |" in markdown and r"=a\_b\&c.csv &" in latex


def test_one_system_or_a_pair_is_written_too(score):
    expected = score("--json", "-o", "t.json")[0]
    assert json.loads(Path("t.json").read_text())[0].items() >= expected.items()
    flat = score("--json", "-o", "t.json", "--against", "theirs.csv")[0]
    ours, theirs = json.loads(Path("t.json").read_text())
    assert ours["cider_d_low"] == flat["cider_d_low"] and "cider_d_low" not in theirs


def test_several_systems_share_their_clips_and_the_per_clip_file(score, three):
    save(THIRD_NAME, THIRD[2:], NAMES[2:])
    assert f"{THIRD_NAME}: does not match" in score(others=three, status=1)[1]
    records = score("--overlap", "--json", "--per-clip", "clips.csv", others=three)[0]
    assert records[0]["cider_d"] == score_captions(OURS[2:], HUMANS[2:])["cider_d"]
    theirs = [row for row in clip_rows() if row["system"] == "theirs.csv"]
    assert [float(row["cider_d"]) for row in theirs] == list(score_clips(THEIRS[2:], HUMANS[2:])["cider_d"])
    assert len(clip_rows()) == 18 and {row["mbleu_4"] for row in theirs} == {""}


@pytest.mark.parametrize(("target", "cause"), [("theirs.csv", "reads this file"), ("t.txt", "end the name")])
def test_a_table_that_cannot_be_written_is_refused_first(score, three, target, cause):
    assert cause in score("-o", "t.md", "-o", target, others=three, status=1)[1]
    assert not Path("t.md").exists()


@pytest.mark.parametrize(
    ("others", "flags", "cause"),
    [
        (["./ours.csv"], [], "named twice"),
        ([], ["-o", "t.csv", "--per-clip", "t.csv"], "named twice"),
        (["theirs.csv"], ["--against", "theirs.csv"], "compared with the first"),
        (["theirs.csv"], ["--against-shuffled"], "takes one file"),
        ([], ["--against-shuffled", "--against", "theirs.csv"], "not allowed with"),
        ([], ["--training-caption-column", "text"], "need --training-captions"),
    ],
)
def test_files_that_conflict_are_refused(score, capsys, others, flags, cause):
    with pytest.raises(SystemExit, match="2"):
        score(*flags, others=others)
    assert cause in capsys.readouterr().err


def test_an_unavailable_metric_is_absent_and_explained(score, tmp_path, monkeypatch):
    bare_machine(tmp_path, monkeypatch)
    scores, notes = score("--full", "--json")
    assert scores == score_captions(OURS, HUMANS)
    assert notes.count(" is unavailable: needs") == 10
    assert "divcap install-metrics" in notes


def test_full_metrics_join_the_comparison_and_the_clips(score, tmp_path, monkeypatch):
    write_java(bare_machine(tmp_path, monkeypatch))
    write_corenlp()
    flat = score("--full", "--against", "theirs.csv", "--per-clip", "clips.csv", "--json")[0]
    assert flat["spider"] == pytest.approx((flat["cider_d"] + flat["spice"]) / 2)
    assert flat["spider_low"] < flat["spider_difference"] < flat["spider_high"]
    assert ("meteor_difference" in flat, "meteor_low" in flat) == (True, False)
    assert list(clip_rows()[0])[-4:] == ["meteor", "spice", "spider", "spider_max"]


def test_scoring_loads_neither_torch_nor_the_training_layers(score, monkeypatch):
    program = """
import sys
import divcap.metrics
from divcap.cli.main import main
assert main(["score", "ours.csv", "--references", "humans.csv", "--against", "theirs.csv"]) == 0
print(*sys.modules, file=sys.stderr)
"""
    monkeypatch.setenv("PYTHONPATH", str(Path(divcap.__file__).parents[1]))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    loaded = set(done.stderr.split())
    assert "numpy" in loaded
    assert not loaded & {"torch", "torchmetrics", "lightning", "transformers", "datamodules", "experiments"}
