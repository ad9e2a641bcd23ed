import os

import pytest
import torch


@pytest.fixture(autouse=True)
def gpu():
    if not os.environ.get("DIVCAP_TEST_GPU"):
        pytest.skip("set DIVCAP_TEST_GPU=1 on a machine with an NVIDIA GPU")
    assert torch.cuda.is_available(), "DIVCAP_TEST_GPU is set, but torch sees no GPU"
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):  # TF32 keeps three digits.
        yield
