import json
import shutil
import sys

import numpy as np
import pytest
import torch

from divcap.decoding.clips import ClipFrames
from divcap.decoding.methods import generate
from divcap.errors import DivcapError
from divcap.models.critics import Discriminator
from divcap.models.decoding_options import Select
from divcap.models.generator import real_tokens
from divcap.models.storage import MODEL_FILES, load_discriminator, load_model, save_discriminator, save_model
from divcap.models.weights import read_tensors, weights_digest, write_tensors
from divcap.text.vocabulary import Vocabulary
from tests.support.tiny_models import DECODERS, random_frames, tiny_model


@pytest.fixture
def folder(tmp_path):
    save_model(tiny_model(), tmp_path / "model")
    return tmp_path / "model"


def edit(folder, path, value):
    description = inner = json.loads((folder / "model.json").read_text())
    *parents, last = path.split(".")
    for key in parents:
        inner = inner[key]
    inner[last] = value
    (folder / "model.json").write_text(json.dumps(description))


@pytest.mark.parametrize("decoder", DECODERS)
@pytest.mark.parametrize(
    "encoder", [None, {"name": "cnn10", "width": 2}, {"name": "tags", "tags": ["a", "é"], "width": 4}]
)
def test_a_moved_model_is_the_one_that_was_saved(tmp_path, encoder, decoder):
    model = tiny_model(decoder, encoder)
    model.decoding = Select(candidates=12, semantic_weight=1.0)
    model.training_facts = {"data": "synthetic"}
    save_model(model, tmp_path / "first")
    shutil.move(tmp_path / "first", tmp_path / "second")
    random_state = torch.get_rng_state()
    loaded = load_model(tmp_path / "second")
    assert torch.equal(torch.get_rng_state(), random_state)
    assert {path.name for path in (tmp_path / "second").iterdir()} == {*MODEL_FILES, "README.md"}
    assert weights_digest(loaded) == weights_digest(model)
    assert (loaded.decoding, loaded.training_facts) == (model.decoding, model.training_facts)
    np.testing.assert_array_equal(loaded.frequencies.ngrams, model.frequencies.ngrams)
    clip = ClipFrames(torch.randn(1, 3, model.encoder.width), torch.zeros(1, 3).bool(), ["clip"])
    assert generate(loaded, clip, loaded.decoding, 0) == generate(model, clip, model.decoding, 0)


def test_defaults_are_spelled_out(folder):
    assert json.loads((folder / "model.json").read_text())["architecture"]["decoder"]["layers"] == 2


@pytest.mark.parametrize("name", MODEL_FILES)
@pytest.mark.parametrize("kept", [None, 0, 0.5, 0.99])
def test_a_missing_or_cut_off_file_is_named(folder, name, kept):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if kept is not None:
        (folder / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(DivcapError, match=name):
        load_model(folder)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format_version", 99, "model.json.*upgrade divcap"),
        ("format_version", "1", "model.json.*no format_version"),
        ("tokenizer", "bpe", "model.json.*unknown tokenizer"),
        ("vocabulary", ["a"], "weights.safetensors.*another shape"),
        ("vocabulary", list(range(19)), "model.json"),
        ("ngram_clips", 0, "model.json"),
        ("architecture", None, "model.json: damaged"),
        ("architecture.max_tokens", 0, "model.json.*max_tokens"),
        ("architecture.max_tokens", "ten", "model.json"),
        ("architecture.decoder.dropout", float("nan"), "model.json: damaged"),
        ("architecture.decoder.heads", 0, "model.json"),
        ("architecture.decoder.heads", -2, "model.json"),
        ("architecture.decoder.layers", 0, "model.json"),
        ("architecture.decoder.layers", 3, "weights.safetensors.*missing"),
        ("architecture.decoder.colour", 3, "model.json.*colour"),
        ("architecture.decoder.name", ["gru"], "model.json.*no decoder is named"),
        ("decoding.method", "guess", "model.json.*guess"),
        ("semantic_evaluator", None, "weights.safetensors.*unexpected"),
    ],
)
def test_a_damaged_description_is_refused(folder, path, value, message):
    edit(folder, path, value)
    with pytest.raises(DivcapError, match=message):
        load_model(folder)


def test_weights_that_are_not_numbers_are_refused(folder):
    weights = read_tensors(folder / "weights.safetensors")
    weights["generator.output.bias"][1] = torch.nan
    write_tensors(folder / "weights.safetensors", weights)
    with pytest.raises(DivcapError, match=r"weights\.safetensors.*not finite.*output\.bias"):
        load_model(folder)


def test_the_wrong_tensors_in_place_of_ngrams_are_refused(folder):
    shutil.copy(folder / "weights.safetensors", folder / "ngrams.safetensors")
    with pytest.raises(DivcapError, match=r"ngrams\.safetensors"):
        load_model(folder)


@pytest.mark.parametrize("name", ["stowaway", "stowaway.Decoder", "stowaway:Decoder"])
def test_loading_imports_nothing_that_the_folder_names(folder, monkeypatch, name):
    (folder / "stowaway.py").write_text("class Decoder: ...")
    monkeypatch.syspath_prepend(folder)
    edit(folder, "architecture.decoder.name", name)
    with pytest.raises(DivcapError, match="no decoder is named"):
        load_model(folder)
    assert "stowaway" not in sys.modules


def test_a_run_folder_points_to_its_model(folder):
    with pytest.raises(DivcapError, match=r"did you mean .*model\?"):
        load_model(folder.parent)


def test_the_card_holds_facts_and_scores_as_text(tmp_path):
    model = tiny_model()
    model.training_facts = {"data": "<b>mine</b> |\nours"}
    save_model(model, tmp_path / "model", {"cider_d": 0.12345})
    card = (tmp_path / "model" / "README.md").read_text()
    assert r"| data | \<b\>mine\</b\> \| ours |" in card
    assert "| cider_d | 0.123 |" in card


def test_a_collapse_heads_the_card(tmp_path):
    model = tiny_model()
    model.training_facts = {"data": "mine", "collapse": "Half of its captions are <broken>."}
    save_model(model, tmp_path / "model")
    opening, _, rest = (tmp_path / "model" / "README.md").read_text().partition("It writes several")
    assert r"training collapsed.** Half of its captions are \<broken\>." in opening
    assert "broken" not in rest


def test_options_that_version_3_kept_for_other_methods_apply_on_a_switch(folder, tmp_path):
    edit(folder, "format_version", 3)
    edit(folder, "other_decoding_options", {"candidates": 11, "temperature": 0.4, "beam_penalty": 2.0})
    save_model(load_model(folder), tmp_path / "again")
    decoding = load_model(tmp_path / "again").decoding
    assert decoding == tiny_model().decoding
    sampling = decoding.changed({"method": "sample"})
    assert sampling.temperature == 0.4
    assert sampling.changed({"method": "select", "temperature": 0.9}) == Select(
        candidates=11, temperature=0.9
    )


def test_a_discriminator_reloads_with_its_own_vocabulary_only(tmp_path):
    vocabulary = Vocabulary(["a", "b"])
    discriminator = Discriminator(len(vocabulary), width=4)
    save_discriminator(discriminator, tmp_path / "critic")
    assert weights_digest(load_discriminator(tmp_path / "critic", vocabulary)) == weights_digest(
        discriminator
    )
    with pytest.raises(DivcapError, match="another shape"):
        load_discriminator(tmp_path / "critic", Vocabulary(["a"]))


@pytest.mark.parametrize("added", [0, 1, 2, 5])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_grown_vocabulary_keeps_the_logits_of_known_words(decoder, added):
    model = tiny_model(decoder)
    vocabulary = Vocabulary([*model.vocabulary.words, *"vwxyz"[:added]])
    grown = model.with_vocabulary(vocabulary, model.frequencies).eval()

    def logits(each):
        captions = torch.from_numpy(each.vocabulary.encode(["a kazoo barks"], 10))[None]
        memory = each.generator.join(*random_frames([4]), torch.ones(1, 1, 1, 4))
        return each.generator.logits(captions, real_tokens(captions), memory)

    before, after = logits(model), logits(grown)
    assert after.shape[1] == before.shape[1] + added
    torch.testing.assert_close(after[:, : before.shape[1]], before)
