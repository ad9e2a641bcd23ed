"""Starting the processes of a DDP run, and making every rank act on the same decisions."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any, TypeVar

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.plugins.environments import (
    LightningEnvironment,
    SLURMEnvironment,
    TorchElasticEnvironment,
)
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy

from divcap.errors import DivcapError
from lightning_modules.evaluation import gather

Result = TypeVar("Result")
ONLY_DDP = "trainer.strategy must be auto or ddp, started from a terminal or a script"
_PATIENCE_SECONDS = 90
_waits = count()
"""Every rank makes the same calls in the same order, so this numbers them alike."""


def slurm_environment(nodes: int) -> LightningEnvironment | SLURMEnvironment | None:
    """Lightning takes it that SLURM has started every rank, which is true only of several tasks of srun."""
    job = os.environ
    if TorchElasticEnvironment.detect() or not SLURMEnvironment.detect():
        return None
    in_batch_script = job.get("ENVIRONMENT") == "BATCH" and "SLURM_STEP_ID" not in job
    if job["SLURM_NTASKS"] == "1" or "SLURM_PROCID" not in job or in_batch_script:
        if nodes > 1:
            raise DivcapError(
                f"trainer.num_nodes is {nodes}, and SLURM started one process. "
                "Start a task for each device with srun, as experiments/train.sbatch does"
            )
        return LightningEnvironment()
    try:
        return SLURMEnvironment()
    except RuntimeError as error:
        raise DivcapError(str(error)) from error


@contextmanager
def launched(trainer: Trainer) -> Iterator[None]:
    """Start the other ranks now. Each runs the same command, and later trainers reuse the process group."""
    strategy = trainer.strategy
    if isinstance(strategy, SingleDeviceStrategy):
        yield
        return
    if not isinstance(strategy, DDPStrategy):
        raise DivcapError(ONLY_DDP)
    assert strategy.launcher is not None and strategy.cluster_environment is not None
    try:
        strategy.cluster_environment.validate_settings(trainer.num_devices, trainer.num_nodes)
    except ValueError as error:
        raise DivcapError(str(error)) from error
    wanted = trainer.num_devices * trainer.num_nodes
    if trainer.world_size != wanted:
        raise DivcapError(
            f"trainer.devices and trainer.num_nodes ask for {wanted} processes, "
            f"and the job has {trainer.world_size}"
        )
    parent = os.getppid()
    strategy.launcher.launch(strategy.setup_environment, trainer=trainer)
    try:
        yield
    except (Exception, KeyboardInterrupt):
        if is_child(trainer):
            _wait_for_first_rank_to_exit(parent)
        raise


def is_child(trainer: Trainer) -> bool:
    """Whether another rank started this process, as opposed to the user, torchrun or SLURM."""
    environment = getattr(trainer.strategy, "cluster_environment", None)
    return trainer.local_rank != 0 and isinstance(environment, LightningEnvironment)


def end_children(trainer: Trainer) -> None:
    """`trainer` is the one that was `launched`."""
    if trainer.strategy.launcher is not None:
        trainer.strategy.launcher.kill(getattr(signal, "SIGKILL", signal.SIGTERM))


def _wait_for_first_rank_to_exit(parent: int) -> None:
    """Lightning kills the first rank when another exits with an error, before it can print or tidy up.
    If it ends by itself, it has said what went wrong."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        if os.getppid() != parent:
            sys.stdout.flush()
            os._exit(1)
        time.sleep(0.1)


def first_rank_does(trainer: Trainer, action: Callable[[], Result], *, on_each_node: bool = False) -> Result:
    """The first rank, or the first of each node, does `action`. Every rank gets its result, or its error.

    A collective operation gives up after 30 minutes, which a download or another run's lock can outlast. So
    the other ranks wait by polling the process group's key-value store.
    """
    if trainer.world_size == 1:
        return action()
    group: Any = torch.distributed.group.WORLD
    store = group.get_group_store()
    finished_key = f"divcap/{next(_waits)}"
    rank = trainer.local_rank if on_each_node else trainer.global_rank
    acting_ranks = trainer.num_nodes if on_each_node else 1

    outcomes: list[tuple[Any, str]] = []
    if rank == 0:
        try:
            outcomes.append((action(), ""))
        except (DivcapError, OSError) as error:
            outcomes.append((None, str(error)))
        store.add(finished_key, 1)
    while store.add(finished_key, 0) < acting_ranks:
        time.sleep(0.01)
    outcomes = gather(outcomes, trainer.world_size)
    if trainer.is_global_zero:
        store.delete_key(finished_key)  # torchrun's store outlives a restart.
    for _, fault in outcomes:
        if fault:
            raise DivcapError(fault)
    result, _ = outcomes[0]
    return result


def prepare_data(trainer: Trainer) -> None:
    """Lightning's own waits on a gloo group, which cannot connect on some clusters where NCCL can."""
    for part in (trainer.datamodule, trainer.lightning_module):  # type: ignore[attr-defined]
        first_rank_does(trainer, part.prepare_data, on_each_node=part.prepare_data_per_node)
