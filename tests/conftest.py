import os
from pathlib import Path

import pytest

# Tests run side by side, and never reach W&B.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["WANDB_MODE"] = "disabled"


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DIVCAP_TEST_DATA"):
        pytest.skip("set DIVCAP_TEST_DATA to a folder with Clotho's captions, its tags and ESC-10")
    return Path(os.environ["DIVCAP_TEST_DATA"]).resolve()
