import pytest
import torch
from torch.nn import functional as F

from divcap.models.word_loss import word_losses


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["fused", "plain"])
@pytest.mark.parametrize(("temperature", "smoothing"), [(1, 0), (1, 0.1), (0.5, 0), (0.01, 0.3)])
def test_losses_gradients_and_entropy_equal_autograds(temperature, smoothing, dtype):
    torch.manual_seed(0)
    output = torch.nn.Linear(16, 300, dtype=dtype)
    states = torch.randn(20, 16, dtype=dtype, requires_grad=True)
    words, advantages = torch.randint(300, (20,)), torch.randn(20)
    found, entropy = word_losses(states, output, words, temperature=temperature, smoothing=smoothing)
    logits = output(states).float() / temperature
    expected = F.cross_entropy(logits, words, label_smoothing=smoothing, reduction="none")
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(entropy, torch.distributions.Categorical(logits=logits[::8]).entropy().mean())
    assert not entropy.requires_grad
    gradients = [
        torch.autograd.grad(losses @ advantages, [states, *output.parameters()])
        for losses in (found, expected)
    ]
    torch.testing.assert_close(*gradients, atol=1e-5 / temperature, rtol=1e-4)
