"""Runs that crash at chosen steps, and go on."""

import pytest

from lightning_modules.training import TrainingModule
from tests.support.stages import run, same_weights

TRAINED = ("mle", "discriminator", "semantic", "gan")


class Crash(BaseException):
    pass


def assert_same_run(first, second):
    assert all(same_weights(first / stage, second / stage) for stage in TRAINED)
    assert (first / "predictions.csv").read_bytes() == (second / "predictions.csv").read_bytes()


def crash_at(monkeypatch, moments):
    update = TrainingModule.update

    def update_then_crash(module, *arguments):
        update(module, *arguments)
        if (module.stage, module.batches_done) in moments:
            moments.remove((module.stage, module.batches_done))
            raise Crash

    monkeypatch.setattr(TrainingModule, "update", update_then_crash)


def run_through_crashes(folder, count, *settings):
    for _ in range(count):
        with pytest.raises(Crash):
            run(folder, *settings)
    assert run(folder, *settings) == 0
