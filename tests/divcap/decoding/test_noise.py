import pytest
import torch

from divcap.decoding.noise import around_modes


def test_slots_go_to_the_modes_in_turn_and_the_variance_stays():
    noise = torch.randn(2000, 4, 1, 64, generator=torch.Generator().manual_seed(0))
    moved = around_modes(noise, 3)
    centres = moved.mean(dim=0)[:, 0].sign()
    assert torch.equal(centres[0], centres[3]) and len(centres.unique(dim=0)) == 3
    assert moved.square().mean().item() == pytest.approx(1, abs=0.01)
    assert around_modes(noise, 0) is noise


def test_the_centres_never_change():
    """Stored models were trained on them."""
    assert around_modes(torch.zeros(1, 2, 1, 6), 2).sign().flatten().tolist() == [
        1,
        1,
        -1,
        1,
        1,
        1,
        -1,
        1,
        -1,
        -1,
        -1,
        1,
    ]
