"""Which options a method takes, inherits and refuses."""

import json
import shutil
from dataclasses import asdict, replace

import pytest

from divcap import Captioner
from divcap.decoding.dials import dial_options
from divcap.errors import DivcapError
from divcap.files.migrations.runs import upgrade_config, upgrade_results
from divcap.models.decoding_options import METHODS, Beam, Noise, Sample, Select, merged_options
from divcap.models.storage import load_model, save_model

FILTERS = {"block_repeats": True, "distinct": True, "rarity_boost": 1.0, "steering": 2.0}
FLAT = {name: value for method in METHODS.values() for name, value in asdict(method()).items()} | FILTERS
"""As decodings were once stored, with the options of every method."""
del FLAT["guesses"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"captions": 0}, "captions is 0, and must be from 1"),
        ({"captions": 2.5}, "must be of type int"),
        ({"sigma": -1}, "sigma is -1"),
        ({"sigma": float("nan")}, "sigma is nan"),
        ({"method": "sample", "temperature": 0}, "temperature is 0"),
        ({"method": "select", "diversity": 2}, "diversity is 2"),
        ({"method": "greedy", "order": "length"}, "choose agreement or likelihood"),
        ({"method": ["beam"]}, "no decoding method"),
        ({"top_k": 3}, "beam has no option 'top_k': it belongs to sample and select"),
        ({"method": "greedy", "beam_size": 2}, "greedy has no option 'beam_size'"),
        ({"nonesuch": 1}, "'nonesuch': neither has any other"),
    ],
)
def test_an_option_that_cannot_be_honoured_is_named(given, message):
    with pytest.raises(DivcapError, match=message):
        Beam().changed(given)


@pytest.mark.parametrize(
    ("method", "inherited"),
    [
        ("beam", {"block_repeats", "distinct", "rarity_boost"}),
        ("greedy", set()),
        ("sample", set()),
        ("diverse_beam", set()),
        ("select", {"distinct", "steering"}),
    ],
)
def test_a_new_method_inherits_some_filters_and_takes_any_that_it_is_given(method, inherited):
    stored = Noise(sigma=2, beam_size=3, skip_duplicates=True, **FILTERS)
    switched = stored.changed({"method": method})
    assert {name for name in FILTERS if getattr(switched, name)} == inherited and switched.sigma == 2
    assert FILTERS.items() <= asdict(stored.changed({"method": method, **FILTERS})).items()
    assert stored.changed(asdict(switched)) == switched
    assert stored.changed({"method": "noise"}) == stored


def test_a_later_layer_switches_the_method_as_a_stage_does():
    recipe = {"method": "select", "candidates": 384, "temperature": 0.5, "distinct": True}
    assert merged_options(recipe, {"method": "sample"}) == {"method": "sample", "temperature": 0.5}
    assert merged_options({"top_k": 3}, {"method": "beam"}) == {"top_k": 3, "method": "beam"}


def test_dials_choose_the_method():
    def turned(captions=None, sigma=None, diversity=None):
        return Beam().changed(dial_options(Beam(), captions, sigma, diversity))

    assert turned() == Beam()
    assert turned(sigma=0, captions=2) == Beam(captions=2)
    assert turned(sigma=1) == Noise(sigma=1)
    assert turned(diversity=0) == Select(diversity=0)


def test_a_flat_stored_decoding_keeps_what_its_method_and_the_dials_read(tags_model, tmp_path):
    folder = shutil.copytree(tags_model, tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    description["decoding"] = FLAT | {"method": "sample", "candidates": 11}
    description["training"]["data"] = "synthetic scenes + mine"
    description["format_version"] = 3
    (folder / "model.json").write_text(json.dumps(description))
    save_model(load_model(folder), tmp_path / "again")
    model = load_model(tmp_path / "again")
    assert model.decoding == Sample() and "ten sounds" in model.training_facts["caveat"]
    dialled = Captioner(model).caption(["dog"], diversity=0.3)
    model.decode_with({"method": "select"})
    assert model.decoding == Select(candidates=11, distinct=True, steering=2)
    model.decoding = replace(model.decoding, diversity=0.3)
    assert Captioner(model).caption(["dog"]) == dialled


@pytest.mark.parametrize("method", METHODS)
def test_flat_results_get_the_keys_that_their_method_writes_today(method):
    results = upgrade_results({"format_version": 3, "decoding": FLAT | {"method": method}})
    honoured = asdict(Noise(**FILTERS).changed({"method": method}))
    assert results["decoding"] == (honoured | {"steering": 0} if method == "noise" else honoured)


def test_an_earlier_config_loses_the_options_that_its_method_ignored():
    for version, kept in ((2, {"beam_size": 2}), (3, {"beam_size": 2, "top_k": 3})):
        options = {"decoding": {"beam_size": 2, "top_k": 3}}
        upgrade_config({"model": {"class_path": "MLECaptionModule", "init_args": options}}, version)
        assert options["decoding"] == kept
