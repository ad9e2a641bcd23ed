import torch
from torch.nn import functional as F

from divcap.models.critics import Discriminator, SemanticEvaluator
from tests.support.tiny_models import FRAME_WIDTH, random_captions, random_frames


def test_scores_do_not_depend_on_padding_or_on_the_batch():
    torch.manual_seed(0)
    discriminator, evaluator = Discriminator(12, width=8), SemanticEvaluator(12, FRAME_WIDTH, width=8).eval()
    (frames, padding), captions = random_frames([3, 7]), random_captions((2, 3, 6), 9)
    wider = F.pad(captions, (0, 4))
    torch.testing.assert_close(discriminator(wider)[:1], discriminator(captions[:1]))
    alone = evaluator(frames[:1, :3], padding[:1, :3], captions[:1])
    torch.testing.assert_close(evaluator(frames, padding, wider)[:1], alone)


def test_the_evaluator_learns_to_pair_and_a_repeated_clip_is_not_its_own_negative():
    torch.manual_seed(0)
    evaluator = SemanticEvaluator(12, FRAME_WIDTH, width=8, dropout=0)
    (frames, padding), captions = random_frames([3, 7, 4]), torch.arange(1, 7).view(3, 2, 1)
    captions[:2, 1] = 0
    clips = torch.tensor([0, 1, 2, 0])
    optimizer = torch.optim.Adam(evaluator.parameters(), lr=0.02)
    for _ in range(25):
        loss, accuracy = evaluator.pairing_loss(frames[clips], padding[clips], captions[clips], clips)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert accuracy == 1
    assert loss < 0.2  # Two of the five captions would each cost log 2 against a twin.


def test_the_packed_reader_gives_the_plain_ones_state_and_gradient():
    torch.manual_seed(0)
    reader, captions = Discriminator(12, width=8).reader, random_captions((2, 3, 6), 9)
    captions[0, 0], captions[1, 1] = 0, 5  # One is empty, and one never ends.
    states, real = reader(captions)
    plain = states.take_along_dim(real.sum(dim=-1)[..., None, None] - 1, dim=-2).squeeze(-2)
    packed = reader.last_state(captions)
    torch.testing.assert_close(packed, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), list(reader.parameters())) for each in (packed, plain))
    )
