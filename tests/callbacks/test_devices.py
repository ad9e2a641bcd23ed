from types import SimpleNamespace

import pytest
import torch

from callbacks.devices import announce_devices
from divcap import DivcapError


@pytest.fixture
def on_v100(monkeypatch):
    """Stands in for a Trainer that has found that card."""
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda device: "Tesla V100")
    strategy = SimpleNamespace(root_device=torch.device("cuda:0"))
    return SimpleNamespace(strategy=strategy, world_size=1, precision="16-mixed")


def test_a_gpu_is_named(on_v100, monkeypatch, capsys):
    monkeypatch.setattr(torch, "ones", lambda size, device: torch.zeros(size))
    announce_devices(on_v100)
    assert capsys.readouterr().err == "Device: Tesla V100 (cuda:0). Precision: 16-mixed.\n"


def test_a_gpu_that_torch_has_no_kernels_for_is_refused_at_the_start(on_v100, monkeypatch):
    def fail(size, device):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging, consider ...")

    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(DivcapError, match=r"on the Tesla V100 \(CUDA error: no kernel image is available\)"):
        announce_devices(on_v100)
