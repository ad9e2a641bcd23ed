import pytest
import torch
from torch.nn import functional as F

from divcap.models.output import WordShares, word_losses


@pytest.mark.parametrize(
    ("temperature", "smoothing", "share"),
    [(1, 0, 0), (1, 0.1, 0), (0.5, 0, 0), (0.01, 0.3, 0), (1, 0.05, 0.02)],
)
def test_losses_gradients_and_entropy_equal_autograds(temperature, smoothing, share):
    torch.manual_seed(0)
    output = torch.nn.Linear(16, 30)
    states = torch.randn(20, 16, requires_grad=True)
    words, others, advantages = torch.randint(30, (20,)), torch.randint(30, (20, 6)), torch.randn(20)
    related = WordShares(others, torch.full(others.shape, share)) if share else None
    found, entropy = word_losses(
        states, output, words, temperature=temperature, smoothing=smoothing, related=related
    )
    logits = output(states).float() / temperature
    targets = (1 - smoothing - 6 * share) * F.one_hot(words, 30) + smoothing / 30
    expected = F.cross_entropy(logits, targets + share * F.one_hot(others, 30).sum(dim=1), reduction="none")
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(entropy, torch.distributions.Categorical(logits=logits[::8]).entropy().mean())
    assert not entropy.requires_grad
    gradients = [
        torch.autograd.grad(losses @ advantages, [states, *output.parameters()])
        for losses in (found, expected)
    ]
    torch.testing.assert_close(*gradients, atol=1e-5 / temperature, rtol=1e-4)
