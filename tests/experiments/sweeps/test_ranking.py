import csv
import shutil

import pytest

from divcap.cli.main import main
from divcap.files.atomic import write_json
from divcap.tables.predictions import write_csv
from experiments.runs import open_run
from experiments.sweeps import local as sweep
from experiments.sweeps.definition import Metric, find_sweep, read_sweep
from experiments.sweeps.jobs import RunCommand
from experiments.sweeps.ranking import Trial, describe_ranking, rank
from tests.support.stages import ROOT, TINY, copy_pretrained, run_jobs_here

NESTED = ROOT / "tests/cases/sweep-nested-parameters"
KEY = "val/coverage"


@pytest.fixture(autouse=True)
def jobs_run_here(monkeypatch):
    monkeypatch.setattr(sweep, "run_jobs", run_jobs_here)


def read_rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_changing_the_test_captions_changes_no_ranking(tiny_run, tmp_path, capsys):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    definition = tmp_path / "mine.yaml"
    definition.write_text("method: grid\nparameters: {test.model.decoding.sigma: {values: [2, 4]}}\n")

    def ranked():
        places = (f"--out={folder}", f"--sweep={definition}")
        assert main(["sweep", TINY, *places, "--gan.trainer.max_epochs=0"]) == 0
        return read_rows(folder / "sweep-mine.csv")

    best, worst, mle = before = ranked()
    assert [row["rank"] for row in before] == ["1", "2", ""] and mle["trial"] == "mle"
    assert float(best[KEY]) > float(worst[KEY])
    printed = capsys.readouterr().out.rpartition("Scores on")[2]
    assert printed.index(best["trial"]) < printed.index(worst["trial"])
    assert worst["against_first"] in printed and best["against_first"] == ""

    # The number is that of the tested model and decoding, on the validation split.
    loser = folder / "trials" / worst["trial"]
    assert main(["evaluate", str(loser), "--data.test_split=validation"]) == 0
    (validated,) = (loser / "evaluations").iterdir()
    assert float(worst[KEY]) == open_run(validated).scores["coverage"]

    # The worst trial's captions become the test's references.
    (table,) = tmp_path.glob("cache/*/clotho_captions_evaluation.csv")
    said = open_run(loser).predictions
    rows = [[name, *(caption or "silence" for caption in captions)] for name, captions in said.items()]
    write_csv(table, list(read_rows(table)[0]), rows)
    after = ranked()
    assert all(float(after[1][key]) > float(after[0][key]) for key in ("cider_d_mean", "coverage"))
    assert [(row["trial"], row["rank"], row[KEY]) for row in after] == [
        (row["trial"], row["rank"], row[KEY]) for row in before
    ]


def test_nested_parameters_give_two_trials_that_cannot_be_ranked_without_validation(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(shutil.copytree(NESTED, tmp_path / "case"))
    settings = (
        "--data.table=captions.csv --data.audio=sounds --model.encoder.weights=random "
        "--model.decoder.width=16 --model.decoder.feed_forward=32 --data.batch_size=4 --trainer.max_epochs=1 "
        "--model.encoder.width=2 --data.merge_splits=true"
    )
    assert main(["sweep", "table", "--sweep=sweep.yaml", "--out=out", *settings.split()]) == 0
    printed = capsys.readouterr().out
    assert "cannot rank its trials: there is no validation split" in printed and "Best" not in printed
    rows = read_rows(tmp_path / "case/out/sweep-sweep.csv")
    assert [(row["gan.model.temperature"], row["rank"]) for row in rows] == [
        ("0.8", ""),
        ("1.0", ""),
        ("", ""),
    ]
    trials = [open_run(tmp_path / "case/out/trials" / row["trial"]) for row in rows[:2]]
    assert [trial.settings["gan.model.temperature"] for trial in trials] == [0.8, 1.0]


def test_an_agents_nested_argument_is_the_same_trial():
    local = RunCommand("demo", settings=tuple(read_sweep(NESTED / "sweep.yaml").points[0].arguments))
    agent = RunCommand("demo", settings=("--gan={'model': {'temperature': 0.8}}",))
    assert agent.plan(trial=True) == local.plan(trial=True)


@pytest.mark.parametrize("name", ["sigma_lambda", "ablations"])
def test_the_shipped_sweeps_name_the_validation_number(name):
    assert f"metric: {{name: {KEY}, goal: maximize}}" in find_sweep(name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("metric", "cause"),
    [
        *(
            (f"{{name: {name}, goal: maximize}}", "must not choose on the test split")
            for name in ("cider_d_mean", "test/cider_d", "mle_test/bleu_4", "control/div_1", "clotho/div_1")
        ),
        (f"{{name: {KEY}}}", "needs `goal: maximize`"),
        (KEY, "needs a `name`"),
    ],
)
def test_a_bad_metric_is_refused_before_any_training(tmp_path, capsys, metric, cause):
    path = tmp_path / "mine.yaml"
    path.write_text(f"method: grid\nmetric: {metric}\nparameters: {{sigma: {{value: 1}}}}")
    assert main(["sweep", TINY, f"--out={tmp_path / 'run'}", f"--sweep={path}"]) == 1
    assert cause in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.fixture
def trial(tmp_path):
    def make(value, references="same", clips=None, collapse=None, **parameters):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        (logs := folder / "gan/logs/version_0").mkdir(parents=True)
        (logs / "metrics.csv").write_text(f"step,entropy\n0,0\n1,{-value}\n")
        content = {"format_version": 2, "references_hash": references, "scores": {KEY: value}}
        content["clip_values"] = {} if clips is None else {KEY: [value + each for each in clips]}
        write_json(folder / "test/validation.json", content)
        write_json(folder / "gan/model/model.json", {"training": {"collapse": collapse}})
        return Trial(folder, parameters, int(parameters.get("seed", 0)))

    return make


@pytest.mark.parametrize(
    ("name", "goal", "order"),
    [(KEY, "maximize", "bca"), (KEY, "minimize", "acb"), ("gan/entropy", "maximize", "acb")],
)
def test_the_files_metric_and_goal_decide(trial, tmp_path, name, goal, order):
    trials = {name: trial(value, x=name) for name, value in zip("abc", [0.1, 0.3, 0.2], strict=True)}
    (tmp_path / "mine.yaml").write_text(
        f"method: grid\nparameters: {{sigma: {{value: 1}}}}\nmetric: {{name: {name}, goal: {goal}}}"
    )
    ranks = rank(trials, read_sweep(tmp_path / "mine.yaml").metric).ranks
    assert list(ranks.items()) == list(zip(order, [1, 2, 3], strict=True))


def test_a_lucky_seed_does_not_win_and_a_trial_without_the_metric_is_named(trial):
    values = {"a0": 0.1, "a1": 0.5, "b0": 0.4, "b1": 0.3, "c0": float("nan")}
    trials = {name: trial(value, x=name[0], seed=name[1]) for name, value in values.items()}
    ranking = rank(trials, Metric())
    assert list(ranking.ranks.items()) == [("b0", 1), ("b1", 1), ("a0", 2), ("a1", 2)]
    assert f"Not ranked, for lack of {KEY}: c0" in describe_ranking(ranking, trials)


@pytest.mark.parametrize(
    ("second", "name", "cause"),
    [
        ((0.1,), KEY, f"every setting has the same {KEY}"),
        ((0.2, "other"), KEY, "validated on different clips"),
        ((0.2,), "val/typo", f"no trial has val/typo; they have {KEY}"),
    ],
)
def test_no_best_is_named_where_the_numbers_cannot_choose(trial, second, name, cause):
    ranking = rank({"a": trial(0.1, x="a"), "b": trial(*second, x="b")}, Metric(name))
    assert not ranking.ranks and cause in ranking.obstacle
    assert ranking.is_mistake == (name != KEY)


def conclusion(trials):
    return describe_ranking(rank(trials, Metric()), trials).splitlines()[-1]


def test_no_trial_is_best_on_a_difference_within_the_noise_of_clips(trial):
    noise = [0.2, -0.2] * 20
    first = trial(0.257, clips=noise, x="a")
    close = trial(0.254, clips=noise[::-1], x="b")
    far = trial(0.05, clips=noise[::-1], x="c")
    assert conclusion({"a": first, "b": close, "c": far}).startswith("No trial is best")
    assert "within noise of: b." in conclusion({"a": first, "b": close, "c": far})
    assert conclusion({"a": first, "c": far}) == f"Best, with the highest {KEY} on one seed: {first.folder}"


@pytest.mark.parametrize(("leads", "is_best"), [([0.11, 0.1, 0.09], True), ([0.3, -0.1, 0.1], False)])
def test_a_lead_must_outlast_the_noise_of_seeds(trial, leads, is_best):
    trials = {}
    for seed, lead in enumerate(leads):
        trials[f"a{seed}"] = trial(0.5 + lead, clips=[0] * 40, x="a", seed=str(seed))
        trials[f"b{seed}"] = trial(0.5, clips=[0] * 40, x="b", seed=str(seed))
    assert conclusion(trials).startswith("Best" if is_best else "No trial is best")


def test_one_number_from_one_seed_makes_no_trial_best(trial):
    assert conclusion({"a": trial(0.9, x="a"), "b": trial(0.1, x="b")}).startswith("No trial is best")


def test_a_setting_that_collapsed_with_any_seed_is_not_ranked(trial):
    trials = {
        "a0": trial(0.9, x="a", seed="0"),
        "a1": trial(0.8, x="a", seed="1", collapse="The entropy fell to 0."),
        "b0": trial(0.1, x="b", seed="0"),
    }
    ranking = rank(trials, Metric())
    assert ranking.ranks == {"b0": 1}
    assert "collapsed: a0, a1" in describe_ranking(ranking, trials)
