"""Small seeded models and inputs."""

from dataclasses import asdict

import numpy as np
import torch

from divcap.models.caption_model import CaptionModel
from divcap.models.critics import SemanticEvaluator
from divcap.models.decoding_options import METHODS
from divcap.models.generator import Generator
from divcap.models.interfaces import padding_mask
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import EOS, Vocabulary

FRAME_WIDTH = 12
DECODERS = {
    "transformer": {"name": "transformer", "width": 16, "heads": 2, "feed_forward": 32},
    "gru": {"name": "gru", "width": 16},
}
CAPTIONS = [
    "a dog barks in the rain",
    "a dog barks and a man speaks",
    "rain falls on a roof",
    "heavy rain falls on a metal roof",
    "birds sing while an engine idles",
    "an engine idles and birds sing",
]
CAPTION_CLIPS = np.array([0, 0, 1, 1, 2, 2])


def _sharpen(generator):
    """Untrained, a generator hardly listens and hardly ever stops."""
    with torch.no_grad():
        generator.output.weight.mul_(4)
        generator.output.bias[EOS] += 1
        generator.frame_weight.mul_(4)


def tiny_generator(decoder="transformer", *, words=9, max_tokens=8, seed=0):
    torch.manual_seed(seed)
    vocabulary = Vocabulary([f"w{index}" for index in range(words)])
    generator = Generator(
        vocabulary, FRAME_WIDTH, decoder=DECODERS[decoder], noise_width=4, max_tokens=max_tokens
    )
    _sharpen(generator)
    return generator.eval()


def tiny_model(decoder="transformer", encoder=None):
    torch.manual_seed(0)
    vocabulary = Vocabulary.from_captions(CAPTIONS)
    model = CaptionModel(
        vocabulary,
        DocumentFrequencies.of(vocabulary.encode(CAPTIONS, 10), CAPTION_CLIPS),
        encoder=encoder or {"name": "precomputed", "width": FRAME_WIDTH},
        decoder=DECODERS[decoder],
        noise_width=4,
        max_tokens=10,
    )
    model.semantic = SemanticEvaluator(len(vocabulary), model.encoder.width, width=8)
    _sharpen(model.generator)
    return model.eval()


def decoding(method, **options):
    """That method, with those of the options that it has."""
    return METHODS[method](**{name: options[name] for name in options.keys() & asdict(METHODS[method]())})


def random_frames(lengths, seed=1):
    """Frames and their padding mask. The padding holds large numbers, so that reading it shows."""
    rng = torch.Generator().manual_seed(seed)
    padding = padding_mask(torch.tensor(lengths), max(lengths))
    frames = torch.randn(*padding.shape, FRAME_WIDTH, generator=rng)
    frames += 2 * torch.randn(len(lengths), 1, FRAME_WIDTH, generator=rng)
    return frames.masked_fill(padding[..., None], 50.0), padding


def random_memory(generator, lengths=(5, 3, 7), captions=2, *, per_step=False):
    rng = torch.Generator().manual_seed(2)
    noise = generator.draw_noise(len(lengths), captions, per_step=per_step, rng=rng)
    return generator.join(*random_frames(lengths), 2 * noise)


def random_captions(shape, words, seed=3):
    """Token ids with at least one word, each ended and padded by <eos>."""
    rng = torch.Generator().manual_seed(seed)
    lengths = torch.randint(1, shape[-1], (*shape[:-1], 1), generator=rng)
    return torch.randint(1, words + 1, shape, generator=rng) * (torch.arange(shape[-1]) < lengths)


def next_log_probabilities(generator, memory, clip, slot, prefix):
    """The next word's distribution from a whole pass over one caption, with no cache."""
    one = slice(clip, clip + 1)
    alone = type(memory)(memory.frames[one], memory.padding[one], memory.offsets[one, slot : slot + 1])
    captions = torch.tensor([[[*prefix, EOS]]])
    with torch.no_grad():
        return generator.logits(captions, torch.ones_like(captions).bool(), alone)[-1].log_softmax(dim=0)
