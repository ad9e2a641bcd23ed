from copy import deepcopy

import pytest
import torch

from divcap.models.caption_model import CaptionModel
from divcap.models.output import word_losses
from divcap.models.storage import load_model, save_model
from divcap.text.vocabulary import Vocabulary
from tests.support.tiny_models import tiny_model


def test_tied_weights_stay_tied_when_copied_stored_and_given_new_words(tmp_path):
    plain = tiny_model()
    model = CaptionModel(plain.vocabulary, plain.frequencies, **plain.architecture | {"tie_embeddings": True})
    save_model(model, tmp_path / "model")
    grown = Vocabulary.from_captions(["zebras bray"], known=model.vocabulary.words)
    known = model.vocabulary.output_size
    for other in (
        deepcopy(model),
        load_model(tmp_path / "model"),
        model.with_vocabulary(grown, model.frequencies),
    ):
        generator = other.generator
        assert torch.equal(generator.output.weight[:known], model.generator.output.weight)
        generator.decoder.embedding.weight.data.zero_()
        assert not generator.output.weight.any()
        assert model.generator.output.weight.all()


@pytest.mark.parametrize("tied", [False, True])
def test_logits_far_from_zero_keep_their_resolution_under_autocast(tied):
    plain = tiny_model()
    architecture = plain.architecture | {"tie_embeddings": tied}
    generator = CaptionModel(plain.vocabulary, plain.frequencies, **architecture).generator
    generator.output.bias.data -= 70  # As in distilgpt2. Here bfloat16's steps are 0.5.
    states, words = torch.randn(6, generator.decoder.width).bfloat16(), torch.arange(6)
    logits = generator.output(states.float())
    losses, _ = word_losses(states.float(), generator.output, words, temperature=0.7)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(generator.output(states).float(), logits)
        assert torch.equal(word_losses(states, generator.output, words, temperature=0.7)[0], losses)
