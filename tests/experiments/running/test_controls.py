import json
import shutil

import numpy as np
import pytest

from divcap.cli.main import main
from experiments.report.gain import gain_notes
from experiments.runs import Run, open_run
from tests.support.stages import run, same_weights, snapshot


@pytest.fixture
def finished(tiny_run, tmp_path):
    shutil.copytree(tiny_run.parent / "cache", tmp_path / "cache")
    return shutil.copytree(tiny_run, tmp_path / "run")


def points(folder):
    return [open_run(path.parent) for path in (folder / "control").rglob("results.json")]


def test_the_gain_is_over_the_mle_model_at_the_results_mbleu(finished, capsys):
    result, controls = open_run(finished), points(finished)
    curve = np.array(sorted((each.scores["mbleu_4"], each.scores["cider_d_mean"]) for each in controls))
    assert curve[0, 0] < result.scores["mbleu_4"] < curve[-1, 0]
    gain = result.scores["cider_d_mean"] - np.interp(result.scores["mbleu_4"], *curve.T)
    assert result.gain_over_noise == pytest.approx(gain)

    assert main(["evaluate", str(finished), "-o", str(finished / "table.json")]) == 0
    assert f"{gain:.4f}" in capsys.readouterr().out
    assert json.loads((finished / "table.json").read_text())[-1]["gain_over_noise"] == pytest.approx(gain)

    decoding = controls[-1].results["decoding"]
    assert decoding != result.results["decoding"] == decoding | {"sigma": 2.0}
    assert main(["evaluate", str(finished / "mle"), f"--decoding={json.dumps(decoding)}"]) == 0
    (again,) = (finished / "mle/evaluations").iterdir()
    assert open_run(again).predictions == controls[-1].predictions


def test_a_run_without_the_other_sigmas_says_so_and_gains_only_them(finished, tiny_run, capsys):
    shutil.rmtree(finished / "control/other_sigmas")
    before = snapshot(finished)
    assert open_run(finished).gain_over_noise is None
    assert "more σ must be tested" in gain_notes({"old": [open_run(finished)]})[0]
    assert run(finished) == 0
    assert f"{open_run(str(tiny_run)).gain_over_noise:.4f}" in capsys.readouterr().out
    after = snapshot(finished)
    assert {path: content for path, content in after.items() if "other_sigmas" not in path.parts} == before


def test_no_point_outlives_the_test_split_that_it_was_measured_on(finished, tiny_run):
    assert run(finished, "--data.test_split=validation") == 0
    assert same_weights(finished, tiny_run)
    assert {each.results["split"] for each in points(finished)} == {"validation"}
    assert {each.results["split"] for each in points(finished / "superseded/1")} == {"evaluation"}


@pytest.mark.parametrize(
    ("decoding", "why"),
    [({"method": "sample"}, "does not vary captions by noise"), ({"sigma": 0.0}, "does not vary")],
)
def test_a_decoding_without_noise_has_no_gain_and_says_why(tiny_run, decoding, why):
    results = open_run(tiny_run).results
    other = Run(tiny_run, results | {"decoding": results["decoding"] | decoding})
    assert other.gain_over_noise is None and why in gain_notes({"it": [other]})[0]


def test_a_result_that_no_sigma_reaches_says_so(finished):
    for sigma in (8, 16):
        point = shutil.copytree(finished / "control/test", finished / f"control/other_sigmas/{sigma}")
        results = open_run(finished / "control").results
        results |= {"decoding": {"sigma": sigma}, "mbleu_4": 0.01}
        (point / "results.json").write_text(json.dumps(results))
    result = Run(finished, open_run(finished).results | {"mbleu_4": 0.001})
    assert result.gain_over_noise is None
    assert "to 16, brings the MLE model to an mBLEU-4 of 0.0010" in gain_notes({"it": [result]})[0]
