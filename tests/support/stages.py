"""Small runs for tests, in this process or in a new one."""

import gc
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import torch
from lightning.pytorch import Callback

from callbacks.collapse_record import Collapsed
from callbacks.tracking import Tracker
from divcap.cli.main import main
from divcap.models.weights import read_tensors
from experiments.config.overrides import parse_overrides
from experiments.running.planning import make_plan
from experiments.running.stage_cli import make_stage as stage_from
from tests.support.forked import ForkedCommand

ROOT = Path(__file__).parents[2]
TINY = str(Path(__file__).with_name("tiny.yaml"))
gc.freeze()  # A run collects garbage after each stage, and need not look through the imports each time.


def run(out, *settings, experiment=TINY):
    return main(["run", str(experiment), f"--out={out}", *map(str, settings)])


def run_jobs_here(jobs, *_):
    """Stands in for `run_jobs`, with no new process."""
    statuses = {job.name: main(list(job.arguments)) for job in jobs}
    return {name: "" for name, status in statuses.items() if status not in (0, Collapsed.exit_status)}


def copy_pretrained(tiny_run, folder):
    shutil.copytree(tiny_run.parent / "cache", folder.parent / "cache", dirs_exist_ok=True)
    for name in ("mle", "discriminator", "semantic"):
        shutil.copytree(tiny_run / name, folder / name)
    return folder


def make_stage(name, out, *settings, experiment=TINY):
    plan = make_plan(str(experiment), parse_overrides(settings), out=out)
    return stage_from(plan.configs[name])


def fit(stage, *callbacks):
    stage.trainer.callbacks += callbacks
    stage.fit(Tracker(stage.wandb, stage.folder, "test", {}))
    return stage


def weights(folder):
    return read_tensors(folder / "model" / "weights.safetensors")


def same_weights(first, second):
    first, second = weights(first), weights(second)
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and not path.name.endswith(".lock")
    }


def start(*arguments, program=None, **environment):
    """A new process, in a process group of its own."""
    arguments, environment = list(map(str, arguments)), {**os.environ, "PYTHONPATH": str(ROOT), **environment}
    if program is None:
        return ForkedCommand(arguments, environment)
    return subprocess.Popen(
        [sys.executable, *program, *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        process_group=0,
    )


def finish(process, status=0):
    try:
        output = process.communicate(timeout=400)[0]
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, 9)
        raise
    assert process.returncode == status, output
    return output


def wait_for(condition, process):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Gradients(Callback):
    """Each optimizer step's gradients by parameter name, as they are before clipping."""

    def __init__(self):
        self.steps = []

    def on_before_optimizer_step(self, trainer, module, optimizer):
        names = {parameter: name for name, parameter in module.named_parameters()}
        ours = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        self.steps.append({names[each]: each.grad.clone() for each in ours if each.grad is not None})
