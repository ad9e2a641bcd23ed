import pytest
import torch

from divcap.decoding.recorded import RecordedRollouts
from divcap.decoding.rollout import sample_and_greedy
from divcap.models.generator import join_captions
from tests.support.tiny_models import random_frames, tiny_generator


@pytest.mark.parametrize("per_step", [False, True])
@pytest.mark.parametrize("mixed", [False, True])
def test_replays_equal_plain_rollouts_as_inputs_and_weights_change(per_step, mixed):
    generator = tiny_generator().cuda()
    rollouts, seen = RecordedRollouts(), set()
    # Padding changes the order of sums, which bfloat16 would show.
    batches = [(8, 3), (64, 9), (4, 8, 2)] if mixed else [(5, 3), (40, 9), (4, 7, 2), (6, 6), (33, 50)]
    for seed, lengths in enumerate(batches * 3):
        frames, padding = (each.cuda() for each in random_frames(lengths, seed))
        noise = generator.draw_noise(len(lengths), 1, per_step=per_step)
        uniforms = torch.rand(len(lengths), 1, generator.max_tokens)
        with torch.autocast("cuda", torch.bfloat16, enabled=mixed), torch.no_grad():
            memory = generator.join(frames, padding, noise)
            found = join_captions(*rollouts(generator, memory, uniforms, temperature=0.8))
            expected = join_captions(*sample_and_greedy(generator, memory, uniforms, temperature=0.8))
        assert torch.equal(found, expected)
        seen.add(str(found.tolist()))
        for weight in generator.parameters():
            weight.data += 0.05 * torch.randn_like(weight)
    assert len(rollouts._recordings) == 3 < len(seen)
