import numpy as np
import pytest
from pycocoevalcap.cider.cider import Cider

from divcap.models.generator import real_tokens
from divcap.text.cider import CiderReferences, DocumentFrequencies
from tests.support.tiny_models import random_captions


def with_eos(captions):
    return [" ".join(map(str, row[real_tokens(row)].tolist())) for row in captions]


@pytest.mark.parametrize(("words", "width", "first"), [(3, 12, 0), (12, 30, 0), (4, 2, 0), (5, 9, 64_990)])
def test_scores_equal_pycocoevalcap_with_eos_as_a_word(words, width, first):
    clips = np.repeat(np.arange(20), np.random.default_rng(0).integers(1, 6, 20))
    references, captions = (
        random_captions((len(clips), width), words),
        random_captions((20, width + 1), words, 4),
    )
    captions[0], captions[1] = 0, 1  # One is empty, and one never ends.
    references, captions = (each + first * (each != 0) for each in (references, captions))
    texts = np.array(with_eos(references))
    truth = {clip: texts[clips == clip].tolist() for clip in range(20)}
    expected = Cider().compute_score(truth, {clip: [text] for clip, text in enumerate(with_eos(captions))})[1]
    prepared = CiderReferences(references.numpy(), clips, DocumentFrequencies.of(references.numpy(), clips))
    assert expected.max() > 0.1
    np.testing.assert_allclose(prepared.score(captions.numpy(), np.arange(20)), expected, atol=1e-9)
    some = np.array([7, 3, 7])
    np.testing.assert_allclose(prepared.score(captions.numpy()[some], some), expected[some], atol=1e-9)
