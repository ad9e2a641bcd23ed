import pytest
import torch

from divcap.models.generator import join_captions, real_tokens, trim
from tests.support.tiny_models import DECODERS, next_log_probabilities, random_memory, tiny_generator


def test_real_tokens_end_with_the_first_eos():
    captions = torch.tensor([[3, 0, 4, 0], [0, 0, 0, 0], [1, 2, 3, 4]])
    assert real_tokens(captions).int().tolist() == [[1, 1, 0, 0], [1, 0, 0, 0], [1, 1, 1, 1]]
    assert trim(captions[:2]).tolist() == [[3, 0], [0, 0]]


def test_joining_captions_pads_the_narrower():
    joined = join_captions(torch.tensor([[[1, 0]]]), torch.tensor([[[2, 3, 0]]]))
    assert joined.tolist() == [[[1, 0, 0], [2, 3, 0]]]


@pytest.mark.parametrize("temperature", [1.0, 0.5])
@pytest.mark.parametrize("name", DECODERS)
def test_likelihood_sums_each_token_up_to_the_first_eos(name, temperature):
    generator = tiny_generator(name)
    memory = random_memory(generator, (4,), 2)
    captions = [[3, 5, 0], [0]]
    found = generator.likelihood(torch.tensor([[[3, 5, 0, 0], [0, 0, 0, 0]]]), memory, temperature)
    for slot, caption in enumerate(captions):
        steps = [
            next_log_probabilities(generator, memory, 0, slot, caption[:end]) for end in range(len(caption))
        ]
        expected = sum(
            (step / temperature).log_softmax(0)[token] for step, token in zip(steps, caption, strict=True)
        )
        torch.testing.assert_close(found.log_probability[0, slot], expected)
    assert 0 < found.entropy < torch.tensor(10).log()


def test_the_loss_skips_unknown_words_and_empty_rows():
    generator, unknown = tiny_generator(), 10
    memory = random_memory(generator, (4,), 2)
    loss, count = generator.cross_entropy(torch.tensor([[[3, unknown, 0], [0, 0, 0]]]), memory, 0.1)
    first, last = (next_log_probabilities(generator, memory, 0, 0, prefix) for prefix in ([], [3, unknown]))
    assert count == 2
    torch.testing.assert_close(loss, -0.9 * (first[3] + last[0]) - 0.1 * (first.mean() + last.mean()))
