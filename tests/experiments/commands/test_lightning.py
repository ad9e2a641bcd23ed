import shutil

import pytest
import torch
import yaml

from divcap.cli.main import main
from divcap.tables import read_predictions
from experiments.runs import Run, open_run
from tests.support.stages import finish, same_weights, snapshot, start


def divcap(*arguments):
    return main(list(map(str, arguments)))


def stage_arguments(run, stage, folder):
    return f"--config={run / stage / 'config.yaml'}", f"--trainer.default_root_dir={folder}"


def test_help_and_scoring_work_without_torch(tiny_run):
    program = """
import sys
sys.modules["torch"] = None
from contextlib import suppress
from divcap.cli.main import main
for command in ("caption", "score", "run", "evaluate", "sweep", "study"):
    with suppress(SystemExit):
        main([command, "--help"])
sys.exit(main(["score", sys.argv[1], "--references", sys.argv[2]]))
"""
    (references,) = tiny_run.parent.glob("cache/*/clotho_captions_evaluation.csv")
    output = finish(start(tiny_run / "predictions.csv", references, program=("-c", program)))
    assert output.count("usage: divcap") == 6
    assert f"{open_run(tiny_run).scores['mbleu_4']:.4f}" in output


def test_fit_repeats_a_stage_from_its_stored_config(tiny_run, tmp_path):
    assert divcap("fit", *stage_arguments(tiny_run, "gan", tmp_path)) == 0
    assert same_weights(tmp_path, tiny_run / "gan")
    assert divcap("fit", *stage_arguments(tiny_run, "gan", tmp_path)) == 0
    assert (tmp_path / "checkpoints/best.ckpt").is_file() and len(list(tmp_path.glob("examples/*"))) == 3


def test_the_shipped_configs_interpolate_after_overrides(capsys):
    with pytest.raises(SystemExit):
        divcap("fit", "--config", "gan", "--run=elsewhere", "--model.sigma=3", "--print_config")
    config = yaml.safe_load(capsys.readouterr().out)
    assert config["model"]["init_args"]["generator"] == "elsewhere/semantic/model"
    assert config["model"]["init_args"]["sigma"] == 3


def test_validate_test_and_predict_open_a_checkpoint(tiny_run, tmp_path, capsys):
    arguments = (
        *stage_arguments(tiny_run, "gan", tmp_path),
        f"--ckpt_path={tiny_run / 'gan/checkpoints/last.ckpt'}",
    )
    assert divcap("validate", *arguments) == 0
    assert f"{open_run(tiny_run).curves()['val/mbleu_4'][-1][1]:.4f}" in capsys.readouterr().out
    assert divcap("test", *arguments) == 0
    assert open_run(tmp_path).results == open_run(tiny_run).results
    assert divcap("predict", *arguments) == 0
    assert (
        read_predictions(next(tmp_path.glob("predict/*/predictions.csv"))) == open_run(tiny_run).predictions
    )


def test_the_diversity_dial_never_replaces_earlier_results(tiny_run, tmp_path):
    arguments = stage_arguments(tiny_run, "test", tmp_path)
    assert divcap("test", *arguments) == 0
    assert divcap("test", *arguments, "--diversity=0.7", "--model.decoding.candidates=12") == 0
    (other,) = tmp_path.glob("evaluations/*")
    assert open_run(tmp_path).results == open_run(tiny_run).results
    assert {"method": "select", "diversity": 0.7}.items() <= open_run(other).results["decoding"].items()


def test_the_command_line_beats_the_checkpoint(tiny_run, tmp_path):
    checkpoint = torch.load(tiny_run / "gan/checkpoints/last.ckpt")
    checkpoint["hyper_parameters"] = {"sigma": 1.0, "_class_path": "nonesuch.Module"}
    torch.save(checkpoint, tmp_path / "theirs.ckpt")
    changes = (
        "--model.sigma=7",
        "--model.learning_rate=0",
        "--trainer.max_epochs=3",
        f"--ckpt_path={tmp_path / 'theirs.ckpt'}",
    )
    assert divcap("fit", *stage_arguments(tiny_run, "gan", tmp_path / "gan"), *changes) == 0
    assert '"sigma": 7.0' in (tmp_path / "gan/model/model.json").read_text()
    assert [batch for batch, _ in Run(tmp_path, {}).curves()["loss"]] == [10, 12]
    assert same_weights(tmp_path / "gan", tiny_run / "gan")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_checkpoint_runs_nothing_that_it_names(tiny_run, tmp_path, capsys):
    torch.save({"state_dict": Trap(tmp_path / "sprung")}, tmp_path / "theirs.ckpt")
    assert (
        divcap("test", *stage_arguments(tiny_run, "gan", tmp_path), f"--ckpt_path={tmp_path / 'theirs.ckpt'}")
        == 1
    )
    assert "theirs.ckpt: damaged, or holds Python objects" in capsys.readouterr().err
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["test"], "needs this stage's trained weights"),
        (["test", "--ckpt_path=http://127.0.0.1:9/a.ckpt"], "must be a file on this machine"),
        (["test", "--ckpt_path={run}/mle/checkpoints/last.ckpt"], "is from the mle stage"),
        (["fit", "--model.generator=nowhere"], "nowhere: no model is there"),
        (["fit", "--model.nonesuch=1"], "nonesuch"),
    ],
)
def test_mistakes_get_one_message(tiny_run, tmp_path, capsys, arguments, message):
    action, *rest = (each.format(run=tiny_run) for each in arguments)
    assert divcap(action, *stage_arguments(tiny_run, "gan", tmp_path), *rest) == 1
    assert message in capsys.readouterr().err


def test_evaluate_finishes_untested_runs_and_keeps_the_rest(tiny_run, tmp_path, capsys):
    folder = shutil.copytree(tiny_run, tmp_path / "moved")
    (folder / "results.json").unlink()
    shutil.rmtree(folder / "model")
    assert divcap("evaluate", folder) == 0
    rows = [line.partition(";")[0] for line in capsys.readouterr().out.splitlines()[2:5]]
    assert rows == ["MLE", "MLE", "C-GAN, λ=1"]
    assert open_run(folder).results == open_run(tiny_run).results and same_weights(folder, tiny_run)
    before = snapshot(folder)
    assert divcap("evaluate", folder / "mle", "--decoding={method: sample, temperature: 0.5}") == 0
    assert before.items() <= snapshot(folder).items()
    assert (
        open_run(folder / "mle/evaluations/sample-temperature0.5").results["decoding"]["temperature"] == 0.5
    )
    assert divcap("evaluate", tmp_path) == 1
