"""Which W&B run the rerun of a failed command logs to."""

import pytest

from callbacks.tracking import StageLogger, Tracker, WandbOptions
from tests.support.wandb_runs import KEY, new_user, run_server


@pytest.fixture
def server(tmp_path):
    with run_server() as (address, runs), new_user(tmp_path, WANDB_BASE_URL=address, WANDB_API_KEY=KEY):
        yield runs


def fail_in(folder, mode):
    """Log one value and fail. Returns the id of the W&B run."""
    tracker = Tracker(WandbOptions(mode=mode, timeout=20), folder, "run", {})
    StageLogger(tracker, "mle").log_metrics({"loss": 1.0}, 1)
    ids = []
    tracker.attempt(lambda run: ids.append(run.id))
    tracker.finish(1)
    return ids[0]


def test_the_rerun_of_a_deleted_run_uploads_as_a_new_one(server, tmp_path, capsys):
    first = fail_in(tmp_path, "online")
    server[first].deleted = True
    second = fail_in(tmp_path, "online")
    assert second != first and server[second].history[0]["mle/loss"] == 1
    assert f"W&B cannot continue the run {first}" in capsys.readouterr().err


def test_offline_a_run_is_continued_only_until_it_has_been_uploaded(server, tmp_path):
    first = fail_in(tmp_path, "offline")
    assert fail_in(tmp_path, "offline") == first
    log = next(tmp_path.glob("wandb/offline-run-*/run-*.wandb"))
    log.with_suffix(".wandb.synced").touch()  # As `wandb sync` does.
    log.parent.rename(f"{log.parent}-9")  # As wandb names a second start within one second.
    assert fail_in(tmp_path, "offline") != first
