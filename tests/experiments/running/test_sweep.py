import os
import signal

import pytest

from divcap.errors import DivcapError
from experiments.sweeps.jobs import RunCommand
from experiments.sweeps.local import SWEEPS, grid
from tests.support.stages import TINY, copy_pretrained, finish, same_weights, start, wait_for


@pytest.mark.parametrize(("name", "count"), [("sigma_lambda", 9), ("ablations", 3)])
def test_each_shipped_trial_has_its_own_folder(name, count):
    plans = [
        RunCommand("demo", settings=tuple(point)).plan(trial=True) for point in grid(SWEEPS / f"{name}.yaml")
    ]
    assert len({plan.folder for plan in plans}) == count
    assert all(
        plan.configs[stage] == plans[0].configs[stage]
        for plan in plans
        for stage in ("mle", "discriminator", "semantic", "mle_test")
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("method: bayes\nparameters: {sigma: {min: 0, max: 1}}", "needs `method: grid`"),
        ("method: grid\nparameters: {sigma: {min: 0, max: 1}}", "'sigma' needs `value`"),
        ("method: grid\nparameters: {gan: {parameters: {sigma: 2}}}", "'gan.sigma' needs `value`"),
        ("method: grid\nparameters: {a.b: {value: 1}, a: {parameters: {b: {value: 2}}}}", "given twice"),
        ("method: [", "not valid YAML"),
    ],
)
def test_a_definition_that_cannot_run_locally_is_refused(tmp_path, text, message):
    (tmp_path / "sweep.yaml").write_text(text)
    with pytest.raises(DivcapError, match=message):
        grid(tmp_path / "sweep.yaml")


def test_a_sweep_survives_an_interruption_and_a_failed_trial(tiny_run, tmp_path):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    (tmp_path / "mine.yaml").write_text(
        "method: grid\nparameters:\n  sigma: {values: [2, -1]}\n  lambda: {value: 1}\n"
    )
    arguments = ("sweep", TINY, f"--out={folder}", f"--sweep={tmp_path / 'mine.yaml'}", "--jobs=2")
    trial = folder / "trials" / "sigma2.0-lambda1.0"
    process = start(*arguments)
    wait_for((trial / "gan" / "examples").exists, process)
    os.kill(process.pid, signal.SIGTERM)
    assert "Run the same command to continue" in finish(process, 143)
    assert not (trial / "results.json").exists()

    output = finish(start(*arguments), 1)
    assert "sigma-1.0-lambda1.0: model.sigma is -1" in output and "Traceback" not in output
    assert [line.split(",")[0] for line in (folder / "sweep-mine.csv").read_text().splitlines()] == [
        "trial",
        trial.name,
        "mle",
    ]
    assert output.count("Scores on") == 1
    assert same_weights(trial, tiny_run)
