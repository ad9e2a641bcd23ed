import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from divcap import Captioner, DivcapError
from divcap.models.storage import load_model
from tests.support.sounds import noise, tone, write_sound


@pytest.fixture(scope="module")
def captioner(audio_model):
    return Captioner.load(audio_model)


def test_paths_arrays_and_tensors_agree_whatever_the_name(captioner, tmp_path):
    # Selection samples with a seed taken from the content, so any changed sample would show.
    samples = noise()
    expected = captioner.caption(write_sound(tmp_path / "a.wav", samples), diversity=0.5)
    assert len(expected) == 5
    assert captioner.caption(str(write_sound(tmp_path / "b/other.flac", samples)), diversity=0.5) == expected
    tensor = torch.tensor(samples, requires_grad=True)
    for source in (samples, (samples * 32768).astype(np.int16), tensor, tensor.expand(2, -1)):
        assert captioner.caption(source, sample_rate=16_000, diversity=0.5) == expected
    assert captioner.caption(noise(seed=1), sample_rate=16_000, diversity=0.5) != expected


def test_the_dials(captioner):
    def caption(**dials):
        return captioner.caption(noise(), sample_rate=16_000, **dials)

    assert len(caption(n=7)) == 7
    assert caption(seed=1, sigma=20) == caption(seed=1, sigma=20) != caption(seed=2, sigma=20)
    assert caption(seed=1, sigma=0) == caption(seed=2, sigma=0)


def test_captioning_leaves_the_global_random_state(audio_model):
    state = torch.get_rng_state()
    Captioner.load(audio_model).caption(noise(), sample_rate=16_000, diversity=1)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("rate", [8000, 44_100, 192_000])
@pytest.mark.parametrize("samples", [np.array([0.5]), np.zeros(8000)], ids=["one sample", "silence"])
def test_very_short_and_silent_clips(captioner, samples, rate):
    captions = captioner.caption(samples, sample_rate=rate, n=2)
    assert len(captions) == 2 and all(captions)


def test_each_window_is_captioned_as_that_clip_alone(captioner, tmp_path):
    parts = [noise(2), tone(2), noise(1, seed=1)]
    path = write_sound(tmp_path / "long.wav", np.concatenate(parts))
    windows = list(captioner.caption_windows(path, window=2, diversity=0.5))
    assert [(window.start, window.end) for window in windows] == [(0, 2), (2, 4), (4, 5)]
    alone = [captioner.caption(part, sample_rate=16_000, diversity=0.5) for part in parts]
    assert [window.captions for window in windows] == alone


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (np.zeros(10), {}, "needs its sample_rate"),
        (["rain"], {}, "reads audio, not tags"),
        ("frames.npy", {}, "reads audio, not precomputed"),
        ([0.1, 0.2], {"sample_rate": 8000}, "cannot caption this list"),
        (None, {}, "cannot caption this NoneType"),
        (np.zeros(1801), {"sample_rate": 1}, "longer than 30 minutes"),
        (np.zeros(10), {"sample_rate": 8000, "n": 0}, "must be from 1"),
    ],
)
def test_bad_sources(captioner, source, options, cause):
    with pytest.raises(DivcapError, match=cause):
        captioner.caption(source, **options)


def test_a_model_that_reads_tags(tags_model, tmp_path):
    captioner = Captioner.load(tags_model)
    assert (captioner.input_kind, captioner.tags) == ("tags", ("dog", "rain", "roof"))
    assert len(captioner.caption(["rain", "roof"], n=3)) == 3
    with pytest.raises(DivcapError, match="reads tags, not audio"):
        captioner.caption(write_sound(tmp_path / "clip.wav", tone()))
    with pytest.raises(DivcapError, match="knows none of the tags"):
        captioner.caption(["thunder"])


def test_a_collapsed_model_says_so_once(tags_model, capsys):
    Captioner.load(tags_model).caption(["rain"])
    assert "collapsed" not in capsys.readouterr().err

    model = load_model(tags_model)
    model.training_facts["collapse"] = "The entropy fell from 0.82 to 0.000."
    captioner = Captioner(model)
    captioner.caption(["rain"])
    captioner.caption(["dog"])
    assert capsys.readouterr().err.count("this model's training collapsed") == 1


@pytest.mark.parametrize("device", ["toaster", "cuda:99", "meta"])
def test_an_unusable_device(audio_model, device):
    with pytest.raises(DivcapError, match="cannot use the device"):
        Captioner.load(audio_model, device)


@pytest.fixture
def hub(monkeypatch, tmp_path, audio_model):
    """Stands in for the hub, which holds one repository. Gives the names that were asked for."""
    asked = []

    def snapshot_download(name, allow_patterns):
        asked.append(name)
        if name != "someone/captioner":
            raise OSError("404 Repository Not Found\nand more lines")
        (tmp_path / "snapshot").mkdir()
        repository = shutil.copytree(audio_model, tmp_path / "repository")
        (repository / "trained_sounds.txt").write_text("0123\n")
        for file in allow_patterns:
            shutil.copy(repository / file, tmp_path / "snapshot")
        return str(tmp_path / "snapshot")

    monkeypatch.setattr(pytest.importorskip("huggingface_hub"), "snapshot_download", snapshot_download)
    monkeypatch.chdir(tmp_path)
    return asked


def test_a_model_from_the_hub_brings_its_record_of_trained_sounds(hub):
    Captioner.load("someone/captioner")
    assert Path("snapshot/trained_sounds.txt").read_text() == "0123\n"


def test_a_hub_name(hub, captioner):
    options = {"sample_rate": 16_000, "diversity": 0.5}
    assert Captioner.load("someone/captioner").caption(noise(), **options) == captioner.caption(
        noise(), **options
    )
    with pytest.raises(DivcapError, match=r"someone/absent: no such folder.*\(404 Repository Not Found\)$"):
        Captioner.load("someone/absent")


def test_mistyped_folders_are_not_sent_to_the_hub(hub, tmp_path):
    (tmp_path / "runs").mkdir()
    for name in ("runs/modle", "./private/model", "a/b/c", "model", tmp_path / "absent"):
        with pytest.raises(DivcapError, match="no such model folder"):
            Captioner.load(name)
    assert hub == []


def test_a_hub_name_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(DivcapError, match="`hf` extra"):
        Captioner.load("someone/captioner")
