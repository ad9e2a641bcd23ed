"""Settings of the Trainer that a stage cannot honour."""

import pytest
from lightning.pytorch import Trainer

from divcap import DivcapError
from tests.support.stages import fit, run


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("--gan.trainer.precision=bf16-true", "Use bf16-mixed"),
        ("--gan.trainer.precision=16-true", "Use 16-mixed"),
        ("--test.trainer.precision=64-true", "Use 32-true"),
        ("--gan.trainer.max_epochs=-1", "model.schedule is cosine, which falls to zero at the last step"),
        ("--gan.trainer={max_epochs: null, max_time: '00:00:00:05'}", "no last step is set"),
    ],
)
def test_a_late_stages_setting_is_refused_before_the_first_trains(tmp_path, capsys, setting, message):
    assert run(tmp_path, setting) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "mle").exists()


@pytest.mark.parametrize(
    ("options", "message"), [({"precision": "bf16-true"}, "Use bf16-mixed"), ({"max_epochs": -1}, "cosine")]
)
def test_a_stock_trainer_is_refused_too(mle, options, message):
    stage = mle()
    trainer = Trainer(accelerator="cpu", logger=False, **{"max_epochs": 1} | options)
    with pytest.raises(DivcapError, match=message):
        trainer.fit(stage.module, datamodule=stage.data)


def test_max_steps_alone_gives_a_cosine_its_end(gan):
    stage = fit(gan("--gan.trainer.max_epochs=-1", "--gan.trainer.max_steps=2"))
    assert stage.trainer.optimizers[0].param_groups[0]["lr"] == 0
