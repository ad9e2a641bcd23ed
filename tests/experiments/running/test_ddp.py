"""Two CPU processes on gloo."""

import signal
import socket

import pytest
import torch

from divcap.cli.main import main
from experiments.runs import open_run
from tests.support.first_gradients import first_gradients
from tests.support.stages import ROOT, TINY, copy_pretrained, finish, make_stage, run, same_weights, start

STAGES = ("mle", "discriminator", "semantic", "gan")
TWO = ("run", TINY, "--trainer.devices=2")
ONE_TASK = {"SLURM_NTASKS": "1", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0"}


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    """Started from a SLURM job of one task."""
    folder = tmp_path_factory.mktemp("ddp") / "run"
    probes = "[{class_path: tests.support.probes.RankRecord}, {class_path: tests.support.probes.OneGroup}]"
    return folder, finish(start(*TWO, f"--out={folder}", f"--trainer.callbacks={probes}", **ONE_TASK))


def test_ranks_draw_differently_and_end_with_equal_weights(two_ranks):
    folder, output = two_ranks
    for stage in STAGES:
        assert (folder / stage / "weights-0").read_text() == (folder / stage / "weights-1").read_text()
        assert (folder / stage / "draw-0").read_text() != (folder / stage / "draw-1").read_text()
        assert len(list(folder.glob(f"{stage}/logs/*"))) == 1
    assert output.count("Scores on") == output.count("gan epoch 1/2") == 1


def test_metrics_on_a_split_of_odd_size_equal_those_of_one_process(two_ranks, tmp_path):
    folder, _ = two_ranks
    config = folder / "test" / "config.yaml"
    assert (
        main(["test", f"--config={config}", "--trainer.devices=1", f"--trainer.default_root_dir={tmp_path}"])
        == 0
    )
    assert open_run(folder).results["clips"] == 7
    assert open_run(folder).results == open_run(tmp_path).results
    assert open_run(folder).predictions == open_run(tmp_path).predictions


def test_gradients_equal_those_of_the_joined_batch(tiny_run, tmp_path):
    folder = copy_pretrained(tiny_run, tmp_path / "two")
    finish(start(folder, 2, program=[ROOT / "tests/support/first_gradients.py"]))
    joined, _ = first_gradients(copy_pretrained(tiny_run, tmp_path / "one"), 1)
    assert [next(iter(step)).split(".")[0] for step in joined] == ["model", "rewards", "model"]
    for rank in (0, 1):
        torch.testing.assert_close(torch.load(folder / f"gradients-{rank}.pt"), joined, atol=1e-5, rtol=1e-4)


def test_signals_to_the_whole_group_save_and_change_nothing(two_ranks, tmp_path):
    moments = [("mle", 1, signal.SIGTERM), ("gan", 2, signal.SIGINT)]
    probes = ", ".join(
        "{class_path: tests.support.probes.SignalAt, "
        f"init_args: {{stage: {stage}, batch: {batch}, number: {number:d}}}}}"
        for stage, batch, number in moments
    )
    arguments = (*TWO, f"--out={tmp_path / 'run'}", f"--trainer.callbacks=[{probes}]")
    in_cache = "--trainer.callbacks=[{class_path: tests.support.probes.SignalInCache}]"
    output = finish(start(*TWO, f"--out={tmp_path / 'cached'}", "--model.freeze_encoder=true", in_cache), 143)
    assert output.count("Run the same command") == 1 and "Traceback" not in output
    for _, batch, number in moments:
        output = finish(start(*arguments), 128 + number)
        assert output.count(f"stopped and saved at batch {batch + 1}") == 1
        assert "Traceback" not in output
    finish(start(*arguments))
    assert all(same_weights(tmp_path / "run" / stage, two_ranks[0] / stage) for stage in STAGES)


def test_torchrun_trains_a_trial_on_stages_from_one_device(tiny_run, tmp_path, capsys):
    folder = copy_pretrained(tiny_run, tmp_path / "run")
    torchrun = (
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--standalone",
        "--local-addr=127.0.0.1",
        "-m",
        "divcap",
    )
    # 7 clips in one batch leave the second rank idle.
    output = finish(start(*TWO, f"--out={folder}", "--trial", "--test.data.batch_size=8", program=torchrun))
    assert "reused, though it ran on other hardware" in output
    (trial,) = folder.glob("trials/*devices2*")
    assert open_run(trial).results["clips"] == 7


def test_the_number_of_devices_is_a_setting(two_ranks, capsys):
    assert run(two_ranks[0], "--trainer.callbacks=[{class_path: tests.support.probes.RankRecord}]") == 1
    assert "devices: 2 there, 1 now" in capsys.readouterr().err


@pytest.mark.parametrize(
    "job",
    [ONE_TASK, {"SLURM_NTASKS": "4"}, ONE_TASK | {"SLURM_NTASKS": "4", "ENVIRONMENT": "BATCH"}],
    ids=["one task", "salloc", "sbatch without srun"],
)
def test_a_job_of_one_process_starts_its_own_ranks(job, tmp_path, monkeypatch, capsys):
    for name, value in job.items():
        monkeypatch.setenv(name, value)
    trainer = make_stage("mle", tmp_path, "--trainer.devices=4").trainer
    assert trainer.world_size == 4 and not trainer.strategy.cluster_environment.creates_processes_externally
    assert run(tmp_path, "--trainer.num_nodes=2") == 1
    assert "SLURM started one process" in capsys.readouterr().err


@pytest.mark.parametrize(("per_node", "cause"), [("2", "does not match"), ("4", "the job has 2")])
def test_more_devices_than_tasks_are_refused(per_node, cause, tmp_path, monkeypatch, capsys):
    for name, value in (ONE_TASK | {"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": per_node}).items():
        monkeypatch.setenv(name, value)
    assert run(tmp_path, "--trainer.devices=4") == 1
    assert cause in capsys.readouterr().err


def test_two_nodes_under_slurm(two_ranks, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    job = {
        "SLURM_NTASKS": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "SLURM_NNODES": "2",
        "SLURM_LOCALID": "0",
        "SLURM_JOB_ID": "1",
    }
    job |= {"SLURM_JOB_NAME": "divcap", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    arguments = ("run", TINY, "--trainer.num_nodes=2", f"--out={tmp_path / 'run'}")
    nodes = [start(*arguments, **job, SLURM_PROCID=str(rank), SLURM_NODEID=str(rank)) for rank in (0, 1)]
    assert ["Scores on" in finish(node) for node in nodes] == [True, False]
    assert same_weights(tmp_path / "run", two_ranks[0])
