"""Tables of runs whose captions are made up here, so that the right verdicts are known."""

import json
import re
import shutil

import numpy as np
import pytest

from datamodules.clips import Clip
from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.metrics import score_captions, score_shuffled
from experiments.records import Role
from experiments.report.layout import TableLayout
from experiments.report.published import read_published
from experiments.report.rows import score_file
from experiments.report.summary import compare_runs, summarise_run
from experiments.report.table_forms import paper_grids, terminal_text, write_tables
from experiments.report.tables import named_table
from experiments.runs import open_run

NOISE = {"method": "noise", "sigma": 2.0, "block_repeats": True}
WORDS = [
    first + second for first in ("ba", "ko", "mi", "tu", "ze") for second in ("n", "r", "s", "l", "th", "m")
]
CLIPS = [Clip(f"{word}.wav", (f"a {word} hums", f"the {word} is loud"), (word,)) for word in WORDS]


def said(right_share, seed):
    """Two captions a clip, which name its sound with this probability."""
    is_right = np.random.default_rng([seed, round(100 * right_share)]).random(len(WORDS)) < right_share
    words = np.where(is_right, WORDS, "thing")
    return [[f"a {word} hums", f"the {word} is here"] for word in words]


@pytest.fixture
def sweep(add_run):
    """A reward whose weight of 0.5 does nothing, and whose weight of 2 helps, with three seeds."""
    folders = []
    for seed in range(3):
        for weight, right_share in ((2.0, 0.95), (0.0, 0.5), (0.5, 0.51)):
            trial = f"seed{seed}/trials/{weight}"
            about = {"seed": seed, "decoding": NOISE, "then_share": 0.3 - weight / 10 + seed * weight / 1000}
            gan = {"lambda_": 0.5, "reward_weights": {"no_filler": weight}}
            folders.append(
                add_run(trial, CLIPS, gan=gan, parent=f"seed{seed}", said=said(right_share, seed), **about)
            )
            about["then_share"] = 0.3
            add_run(f"{trial}/control", CLIPS, role=Role.CONTROL, parent=trial, said=said(0.4, seed), **about)
    return [open_run(folder) for folder in folders]


def name(weight):
    return f"C-GAN, λ=0.5, no_filler={weight}; noise σ=2, no repeats"


def test_a_swept_weight_is_compared_with_its_lowest_value(sweep):
    (table,) = compare_runs(sweep, TableLayout())
    assert list(table.scores) == ["MLE; noise σ=2, no repeats (control)", name(2), name(0), name(0.5)]
    assert table.baseline.name == name(0)
    helps, does_nothing = (table.differences[name(weight)]["coverage"] for weight in (2, 0.5))
    assert (helps.verdict, does_nothing.verdict) == ("higher", "within noise")
    assert (helps.seeds, helps.clips) == (3, len(CLIPS))
    assert helps.difference == pytest.approx(
        table.scores[name(2)]["coverage"] - table.scores[name(0)]["coverage"]
    )

    printed = terminal_text([table])
    assert f"Differences from “{name(0)}”, ± the 95% interval over 3 seeds and the clips" in printed
    assert "within noise" in printed and "one seed" not in printed
    assert re.search("then_share .* covers only seeds", printed)


def test_one_seed_is_said_to_be_one_seed(sweep, tmp_path):
    tables = compare_runs(sweep[:3], TableLayout())
    printed = terminal_text(tables)
    assert printed.count("from one seed") == 2 and "One seed cannot show" in printed
    write_tables(tables, tmp_path / "table.json")
    best = json.loads((tmp_path / "table.json").read_text(encoding="utf-8"))[1]
    assert (best["baseline"], best["coverage_verdict"]) == (name(0), "higher, on one seed")
    assert 0 < best["coverage_low"] < best["coverage_difference"] < best["coverage_high"]
    assert (best["then_share_low"], best["then_share_verdict"]) == (None, "not known, on one seed")


def test_the_default_table_for_a_paper_fits_a_page(sweep):
    (title, scores), (_, differences) = paper_grids(compare_runs(sweep, TableLayout())[0])
    assert scores[0] == ["System", "Coverage", "Retrieval@10", "Mean CIDEr-D", "mBLEU-4", "then_share"]
    assert [line[0] for line in scores[1:3]] == ["MLE (control)", "C-GAN, λ=0.5, no_filler=2"]
    assert "3 seeds" in title and "noise σ=2, no repeats" in title
    for grid in (scores, differences):
        assert sum(max(map(len, column)) for column in zip(*grid, strict=True)) <= 100


def test_the_user_chooses_rows_names_columns_and_baseline(sweep, tmp_path):
    layout = TableLayout(
        columns=["bleu_4", "vocab_size"],
        rows=["no_filler=0", str(sweep[3].folder)],
        names={"no_filler=2.0": "Ours & co", "lambda=0.5 no_filler=0": "Plain"},
        baseline="control",
        given={"Theirs": {"bleu_4": 0.162}},
    )
    write_tables(compare_runs(sweep, layout), tmp_path / "table.tex")
    latex = (tmp_path / "table.tex").read_text(encoding="utf-8")
    lines = [line.split(" & ") for line in latex.splitlines() if line.endswith(r"\\")]
    assert lines[0] == ["System", "BLEU-4", r"Vocabulary \\"]
    assert [line[0] for line in lines[1:3]] == ["Plain", r"Ours \& co"]
    assert lines[3] == ["Theirs", "0.162", r"-- \\"]
    assert re.search("Differences from .*MLE.*control", latex) and latex.isascii()


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (TableLayout(baseline="no_filler=1"), "no row is 'no_filler=1'. The rows are “MLE"),
        (TableLayout(rows=["C-GAN"]), "could be any of the rows"),
        (TableLayout(columns=["covrage"]), "no row has the score 'covrage'. They have .*coverage"),
        (TableLayout(names={"control": "A", "no_filler=2": "A"}), "both be named 'A'"),
    ],
)
def test_a_choice_that_cannot_be_honoured_is_refused(sweep, layout, message):
    with pytest.raises(DivcapError, match=message):
        compare_runs(sweep[:3], layout)


def test_named_rows_stand_in_their_order_beside_given_scores(sweep):
    paper = read_published()["Paper: λ=0"]
    table = named_table({"Ours": sweep[::3], "Paper": paper, "Plain": sweep[1::3]}, ["mbleu_4"], "Plain")
    (_, scores), _ = paper_grids(table)
    assert [line[0] for line in scores] == ["System", "Ours", "Paper", "Plain"]
    assert scores[2] == ["Paper", "0.792"] and list(table.differences) == ["Ours"]


def test_published_scores_must_be_numbers(tmp_path):
    (tmp_path / "theirs.yaml").write_text("Theirs: {cider_d: high}")
    with pytest.raises(DivcapError, match=r"theirs\.yaml: the row 'Theirs' must map scores to numbers"):
        read_published(tmp_path / "theirs.yaml")


@pytest.mark.parametrize(("right_share", "is_deaf"), [(0, True), (0.9, False)])
def test_a_run_says_when_its_model_does_not_use_the_audio(add_run, right_share, is_deaf):
    printed = summarise_run(add_run("run", CLIPS, gan={}, said=said(right_share, 0)))
    assert "shuffled" in printed.partition("Scores on")[2].splitlines()[1]
    assert ("does not use the audio" in printed) == is_deaf


def test_a_table_and_the_score_command_agree_on_who_uses_the_audio():
    """With three right clips of six, a t interval would give another verdict than the bootstrap."""
    clips = CLIPS[:6]
    references = [clip.captions for clip in clips]
    verdicts = set()
    for right_clips in range(6):
        predictions = [*said(1, 0)[:right_clips], *said(0, 0)[right_clips:6]]
        captions = {clip.file_name: own for clip, own in zip(clips, predictions, strict=True)}
        uses_audio = score_shuffled(predictions, references).uses_audio
        assert score_file(captions, clips, []).ties_with_shuffled != uses_audio, right_clips
        verdicts.add(uses_audio)
    assert verdicts == {True, False}


def test_two_clips_are_too_few_to_call_a_model_deaf(add_run):
    printed = summarise_run(add_run("run", CLIPS[:2], said=[["a ban hums"], ["a thing"]]))
    assert "2 clips are too few" in printed and "does not use the audio" not in printed


def test_scores_that_an_older_run_did_not_store_are_computed(add_run):
    folder = add_run("run", CLIPS, said=said(0.7, 0))
    results = json.loads((folder / "results.json").read_text())
    coverage = results.pop("coverage")
    (folder / "results.json").write_text(json.dumps(results))
    assert named_table({"Old": [open_run(folder)]}).scores["Old"]["coverage"] == pytest.approx(coverage)


def test_captions_are_not_compared_on_references_that_changed_since_their_test(add_run):
    earlier = score_captions(said(0.7, 0), [clip.captions[:1] for clip in CLIPS])
    table = named_table({"Old": [open_run(add_run("run", CLIPS, said=said(0.7, 0), **earlier))]})
    assert table.scores["Old"] == earlier and "reference captions have changed" in terminal_text([table])


def test_a_collapse_reaches_the_table_and_the_page(add_run, tmp_path):
    folder = add_run("run", gan={})
    (folder / "gan/model").mkdir()
    facts = {"collapse": "The entropy fell to 0.002.", "warning": "The discriminator always wins."}
    (folder / "gan/model/model.json").write_text(json.dumps({"training": facts}))
    assert main(["report", str(folder)]) == 0
    page = (folder / "report.html").read_text(encoding="utf-8")
    printed = summarise_run(folder)
    assert all(text in page and text in printed for text in facts.values())
    assert "beams (collapsed)" in page and "The model is in" not in printed


def test_a_trial_that_collapsed_is_not_the_baseline(sweep):
    model = sweep[1].folder / "gan/model"
    model.mkdir()
    (model / "model.json").write_text(json.dumps({"training": {"collapse": "The entropy fell."}}))
    (table,) = compare_runs(sweep, TableLayout())
    assert table.baseline.name == name(0.5)
    assert f"collapsed in “{name(0)} (collapsed)” (1 of 3 seeds)" in terminal_text([table])


def test_evaluate_reads_the_references_from_where_the_data_has_moved(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "run")
    cache = tiny_run.parent / "cache"
    for config in folder.rglob("config.yaml"):
        config.write_text(config.read_text().replace(str(cache), str(tmp_path / "gone")))
    assert main(["evaluate", str(folder), f"--data.cache_dir={cache}"]) == 0
    header = capsys.readouterr().out.splitlines()[1]
    assert "shuffled" in header
    assert not (tmp_path / "gone").exists()  # Scenes that were looked for there would have been made anew.
