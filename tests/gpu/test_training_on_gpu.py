import json

import pytest
import torch

from divcap import Captioner
from tests.support.probes import FixedDraws
from tests.support.sounds import noise
from tests.support.stages import (
    TINY,
    Gradients,
    copy_pretrained,
    finish,
    fit,
    make_stage,
    run,
    same_weights,
    start,
    weights,
)

GPU = "--trainer.accelerator=cuda"
PRECISIONS = ("32-true", "bf16-mixed", "16-mixed")


def assert_whole_run(folder):
    before, after = weights(folder / "mle"), weights(folder / "gan")
    assert all(each.isfinite().all() for each in after.values())
    assert not torch.equal(before["generator.noise_weight"], after["generator.noise_weight"])
    assert json.loads((folder / "results.json").read_text())
    assert len(Captioner.load(folder / "model").caption(noise(), sample_rate=16_000)) == 5


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("decoder", ["{name: transformer}", "{name: gru, width: 16}"])
def test_all_four_stages_give_a_model_for_the_cpu(tmp_path, precision, decoder):
    settings = (GPU, f"--trainer.precision={precision}", f"--mle.model.decoder={decoder}")
    assert run(tmp_path / "run", *settings, "--gan.trainer.max_epochs=4") == 0
    assert_whole_run(tmp_path / "run")


@pytest.mark.parametrize("precision", PRECISIONS[:2])
@pytest.mark.parametrize("recipe", ["modes", "cider_only"])
def test_the_recipes(tiny_run, tmp_path, recipe, precision):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    assert run(folder, f"--gan.trainer.precision={precision}", GPU, f"--recipe={recipe}") == 0
    assert_whole_run(folder)


def test_the_adversarial_gradients_are_the_cpus(tiny_run, tmp_path):
    found = []
    for accelerator in ("cpu", "cuda"):
        stage = make_stage(
            "gan",
            copy_pretrained(tiny_run, tmp_path / accelerator),
            f"--trainer.accelerator={accelerator}",
            f"--gan.model.class_path={FixedDraws.__module__}.FixedDraws",
            *("--trainer.max_steps=1", "--lambda=0.5", "--gan.model.frame_masking=false"),
        )
        found.append(Gradients())
        fit(stage, found[-1])
    assert len(found[0].steps) == 2
    torch.testing.assert_close(found[1].steps, found[0].steps, check_device=False, atol=1e-4, rtol=1e-2)


def test_resuming_is_exact_when_deterministic(tmp_path):
    settings = ("run", TINY, GPU, "--trainer.deterministic=true")
    stop = "{class_path: tests.support.probes.SignalAt, init_args: {stage: gan, batch: 3, number: 15}}"
    stopped = (*settings, f"--out={tmp_path / 'stopped'}", f"--trainer.callbacks=[{stop}]")
    calm = start(*settings, f"--out={tmp_path / 'calm'}")
    finish(start(*stopped), 143)
    finish(start(*stopped))
    finish(calm)
    assert same_weights(tmp_path / "calm/gan", tmp_path / "stopped/gan")


def test_ddp_over_nccl(tmp_path):
    devices = f"--trainer.devices={min(2, torch.cuda.device_count())}"
    finish(start("run", TINY, GPU, devices, "--trainer.strategy=ddp", f"--out={tmp_path / 'run'}"))
    assert_whole_run(tmp_path / "run")
