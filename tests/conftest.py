import os
import sys
from pathlib import Path

import pytest

# Tests run side by side, and never reach W&B.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["WANDB_MODE"] = "disabled"
# Outside tests/gpu they expect a CPU's exact sums, and as many devices as they ask for.
if not os.environ.get("DIVCAP_TEST_GPU"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def notes_of_outputs(tmp_path_factory):
    """Keeps the notes of what the tests write out of the developer's cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("written")
        patch.setattr("divcap.files.outputs.user_cache", lambda: folder)
        yield folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("DIVCAP_TEST_DATA"):
        pytest.skip("set DIVCAP_TEST_DATA to a folder with Clotho's captions, its tags and ESC-10")
    return Path(os.environ["DIVCAP_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def yamnet(real_data, tmp_path_factory):
    """Lets divcap fetch the tagger, into a cache of the tests' own."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DIVCAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        from divcap.files.yamnet import fetch_yamnet

        path = fetch_yamnet(str(real_data / "yamnet"))
    return path


@pytest.fixture
def with_yamnet(yamnet, monkeypatch):
    monkeypatch.setenv("DIVCAP_CACHE", str(yamnet.parents[1]))


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Writes a plugin whose parts are named `mine`, for divcap to load as a new process would."""
    from divcap import registry

    def forget():
        # Only `mine` goes. A built-in part registers once, when a test first asks for it, and must stay.
        for kind in (registry.ENCODERS, registry.DECODERS, registry.REWARDS, registry.METRICS):
            kind.remove("mine")
        sys.modules.pop("my_plugin", None)
        registry.load_plugins.cache_clear()

    def write(source):
        (tmp_path / "my_plugin.py").write_text(f"import torch, divcap\n{source}")
        forget()

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("DIVCAP_PLUGINS", "my_plugin")
    forget()
    yield write
    forget()


def _save_untrained_model(folder, encoder):
    import numpy as np
    import torch

    from divcap.models.caption_model import CaptionModel
    from divcap.models.critics import SemanticEvaluator
    from divcap.models.decoding_options import Noise
    from divcap.models.storage import save_model
    from divcap.text.cider import DocumentFrequencies
    from divcap.text.vocabulary import Vocabulary

    captions = ["a dog barks in the rain", "rain falls on a roof", "birds sing while an engine idles"]
    vocabulary = Vocabulary.from_captions(captions)
    frequencies = DocumentFrequencies.of(vocabulary.encode(captions, 10), np.arange(3))
    torch.manual_seed(0)
    decoder = {"name": "transformer", "width": 16, "heads": 2, "feed_forward": 32}
    model = CaptionModel(vocabulary, frequencies, encoder=encoder, decoder=decoder, max_tokens=10)
    model.semantic = SemanticEvaluator(len(vocabulary), model.encoder.width, width=8)
    model.decoding = Noise(sigma=2.0, presets={"select": {"candidates": 16}})
    save_model(model, folder)
    return folder


@pytest.fixture(scope="session")
def audio_model(tmp_path_factory):
    """An untrained model folder that reads audio."""
    return _save_untrained_model(tmp_path_factory.mktemp("audio") / "model", {"name": "cnn10", "width": 2})


@pytest.fixture(scope="session")
def tags_model(tmp_path_factory):
    """An untrained model folder that reads the tags dog, rain and roof."""
    encoder = {"name": "tags", "tags": ["dog", "rain", "roof"], "width": 8}
    return _save_untrained_model(tmp_path_factory.mktemp("tags") / "model", encoder)


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run of all four stages on synthetic scenes. Copy it before changing it."""
    from divcap.cli.main import main

    folder = tmp_path_factory.mktemp("runs") / "tiny"
    assert main(["run", str(Path(__file__).parent / "support" / "tiny.yaml"), "--out", str(folder)]) == 0
    return folder
