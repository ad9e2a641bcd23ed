"""Saves the first update's gradients of MLE and of the GAN: first_gradients.py RUN DEVICES."""

import sys
from pathlib import Path

import torch

from experiments.ranks import launched
from tests.support.stages import Gradients, fit, make_stage

FIXED_DRAWS = "--gan.model.class_path=tests.support.probes.FixedDraws"


def first_gradients(run, devices):
    common = [f"--trainer.devices={devices}", f"--data.batch_size={8 // devices}", "--trainer.max_steps=1"]
    common += ["--trainer.limit_val_batches=0", "--model.frame_masking=false", "--model.frame_dropout=0"]
    mle = make_stage("mle", run, *common, "--model.freeze_encoder=true", "--model.decoder.dropout=0")
    mle.move_to(run / "first-mle")
    gan = make_stage("gan", run, *common, "--lambda=0.5", FIXED_DRAWS)
    gradients = Gradients()
    with launched(mle.trainer):
        fit(mle, gradients)
        fit(gan, gradients)
    return gradients.steps, mle.trainer.global_rank


if __name__ == "__main__":
    steps, rank = first_gradients(Path(sys.argv[1]), int(sys.argv[2]))
    torch.save(steps, Path(sys.argv[1], f"gradients-{rank}.pt"))
