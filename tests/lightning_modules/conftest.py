from itertools import count

import pytest

from tests.support.stages import copy_pretrained, make_stage


@pytest.fixture(scope="session")
def shared_cache(tiny_run):
    """The setting that reuses `tiny_run`'s scenes and frames, which take longer to make than a short fit."""
    return f"--data.cache_dir={tiny_run.parent / 'cache'}"


@pytest.fixture
def mle(shared_cache, tmp_path):
    """Makes an MLE stage in a new folder."""
    numbers = count()
    return lambda *settings: make_stage("mle", tmp_path / f"run{next(numbers)}", shared_cache, *settings)


@pytest.fixture
def gan(tiny_run, shared_cache, tmp_path):
    """Makes an adversarial stage of one epoch, with no validation, in a new copy of the pretrained run."""
    numbers, quick = count(), ("--gan.trainer.limit_val_batches=0", "--gan.trainer.max_epochs=1")

    def stage(*settings):
        folder = copy_pretrained(tiny_run, tmp_path / f"run{next(numbers)}")
        return make_stage("gan", folder, shared_cache, *quick, *settings)

    return stage
