from copy import deepcopy

import torch

from divcap.models.caption_model import CaptionModel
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
