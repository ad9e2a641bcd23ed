import os
import signal

from tests.support.stages import TINY, copy_pretrained, finish, same_weights, start, wait_for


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
    before = finish(process, 143)
    assert "Run the same command to continue" in before
    assert not (trial / "results.json").exists()

    output = finish(start(*arguments), 1)
    assert "sigma-1.0-lambda1.0: model.sigma is -1" in output and "Traceback" not in output
    assert [line.split(",")[0] for line in (folder / "sweep-mine.csv").read_text().splitlines()] == [
        "trial",
        trial.name,
        "mle",
    ]
    assert output.count("Scores on") == 1
    assert f"{trial.name}: gan epoch 2/2: " in before + output
    assert same_weights(trial, tiny_run)
