"""Every point of a grid gets a trial of its own, or the sweep is refused. Nothing is trained here."""

from pathlib import Path

import pytest
from lightning.pytorch import Callback

from divcap.errors import DivcapError
from experiments.records import Role, read_record
from experiments.sweeps.definition import find_sweep, read_sweep
from experiments.sweeps.jobs import RunCommand
from experiments.sweeps.local import plan_sweep
from tests.support.stages import ROOT, TINY


class Steers(Callback):
    def __init__(self, strength: float = 0.0):
        self.strength = strength


class Watches(Steers):
    changes_training = False


def callbacks(name, *strengths):
    listed = (f"[{{class_path: {__name__}.{name}, init_args: {{strength: {each}}}}}]" for each in strengths)
    return f"gan.trainer.callbacks: {{values: [{', '.join(listed)}]}}"


@pytest.fixture
def sweep_of(tmp_path):
    def read(text):
        (tmp_path / "sweep.yaml").write_text(text)
        return read_sweep(tmp_path / "sweep.yaml")

    return read


@pytest.fixture
def planned(sweep_of, tmp_path):
    def plan(*axes):
        sweep = sweep_of("method: grid\nparameters:\n" + "".join(f"  {axis}\n" for axis in axes))
        return plan_sweep(sweep, RunCommand(TINY, tmp_path / "run"))

    return plan


def folders(plan):
    return [trial.folder for trial in plan.trials.values()]


@pytest.mark.parametrize(
    ("name", "count"), [("sigma_lambda", 9), ("ablations", 3), ("paper", 7), ("recipes", 3)]
)
def test_each_shipped_trial_has_its_own_folder_and_all_share_one_pretraining(name, count, tmp_path):
    plan = plan_sweep(read_sweep(find_sweep(name)), RunCommand("demo", tmp_path))
    assert len(set(folders(plan))) == count
    assert [baseline.folder for baseline in plan.baselines.values()] == [tmp_path / "mle"]


@pytest.mark.parametrize(
    ("axes", "trials", "pretrainings"),
    [
        (
            [
                "mle.model.learning_rate: {values: [0.004, 0.1]}",
                "semantic.model.learning_rate: {values: [0.001, 0.1]}",
            ],
            4,
            4,
        ),
        (
            [
                "gan.model.decoding.beam_size: {values: [2, 3]}",
                "test.model.decoding.beam_size: {values: [2, 3]}",
            ],
            4,
            1,
        ),
        (["sigma: {values: [1, 2]}", callbacks("Steers", 0.1, 0.2)], 4, 1),
        (["data.folder: {values: [here, there]}"], 2, 2),
    ],
)
def test_every_point_of_a_grid_is_a_trial(planned, axes, trials, pretrainings):
    plan = planned(*axes)
    assert not plan.failures
    assert (len(set(folders(plan))), len(plan.baselines)) == (trials, pretrainings)
    assert len(plan.jobs) == trials + pretrainings

    # Each job's own command finds the folder that was planned for it.
    for name, trial in plan.trials.items():
        _, experiment, out, _, *settings = plan.jobs[name].arguments
        command = RunCommand(experiment, Path(out.removeprefix("--out=")), settings=tuple(settings))
        assert command.plan(trial=True).folder == trial.folder


def test_a_trial_is_found_by_its_settings_whatever_its_folder_is_called(planned):
    axes = ["sigma: {values: [1, 2]}", "seed: {value: 1}"]
    first, second = folders(planned(*axes))
    first = first.rename(first.with_name("my favourite"))
    variant = first.parents[1].rename(first.parents[1].with_name("lucky"))
    assert folders(planned(*axes)) == [variant / "trials" / each.name for each in (first, second)]
    assert read_record(variant).role is Role.VARIANT and read_record(variant).settings == {"seed": 1}


@pytest.mark.parametrize(
    "axis",
    ["sigma: {values: [2, 2.0]}", "data.num_workers: {values: [0, 2]}", callbacks("Watches", 0.1, 0.2)],
)
def test_points_that_would_be_one_trial_are_refused_before_anything_is_written(planned, tmp_path, axis):
    with pytest.raises(DivcapError, match="two of its points would be one trial"):
        planned(axis)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("case", "arguments"),
    [("sweep-args-macro", ["--sigma=1", "--sigma=2"]), ("sweep-range", ["--seed=0", "--seed=1"])],
)
def test_a_sweep_as_people_write_it_has_its_two_trials(case, arguments, tmp_path):
    plan = plan_sweep(read_sweep(ROOT / "tests/cases" / case / "sweep.yaml"), RunCommand(TINY, tmp_path))
    assert [plan.jobs[name].arguments[-1] for name in plan.trials] == arguments and not plan.failures


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        ("{min: 1, max: 3}", [1, 2, 3]),
        ("{distribution: q_uniform, min: 0.1, max: 0.3, q: 0.1}", [0.1, 0.2, 0.3]),
        ("{distribution: categorical, values: [2, 1]}", [2, 1]),
    ],
)
def test_a_range_has_both_its_ends(sweep_of, axis, values):
    points = sweep_of(f"method: grid\nparameters: {{sigma: {axis}}}").points
    assert [point.parameters["sigma"] for point in points] == values


def test_the_settings_in_an_agents_command_reach_every_trial(sweep_of, monkeypatch):
    monkeypatch.setenv("EPOCHS", "3")
    command = (
        '["${env}", divcap, run, --trial, --seed, 4, "--gan.trainer.max_epochs=${envvar:EPOCHS}", "${args}"]'
    )
    sweep = sweep_of(f"method: grid\nparameters: {{sigma: {{value: 1}}}}\ncommand: {command}")
    assert sweep.fixed_arguments == ["--seed=4", "--gan.trainer.max_epochs=3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: bayes\nparameters: {sigma: {min: 0, max: 1}}", "needs `method: grid`"),
        ("method: grid\nparameters: {sigma: {min: 0.0, max: 1.0}}", "'sigma' needs `value`"),
        (
            "method: grid\nparameters: {sigma: {distribution: uniform, min: 0, max: 1}}",
            "'sigma' needs `value`",
        ),
        ("method: grid\nparameters: {gan: {parameters: {sigma: 2}}}", "'gan.sigma' needs `value`"),
        ("method: grid\nparameters: {a.b: {value: 1}, a: {parameters: {b: {value: 2}}}}", "given twice"),
        ("method: grid\nparameters: {sigma: {value: 1}}\nrows: {a: {sigma: 2}}", "given twice"),
        ("method: grid\nrows: {../up: {sigma: 2}}", "a row cannot be called"),
        ("method: [", "not valid YAML"),
    ],
)
def test_a_definition_that_cannot_run_locally_is_refused(sweep_of, text, message):
    with pytest.raises(DivcapError, match=message):
        sweep_of(text)
