import numpy as np
import pytest
import torch

from divcap.audio.reading import read_sound
from divcap.cli.main import main
from divcap.errors import DivcapError
from divcap.files import yamnet as yamnet_file
from divcap.listening.taggers import YamnetTagger
from divcap.listening.voices import Voices, voices_in
from divcap.models.encoders.yamnet import Yamnet
from divcap.models.interfaces import pad_clips
from divcap.models.storage import load_model
from tests.support.sounds import noise
from tests.support.stages import fit, make_stage


def test_the_scores_are_those_of_googles_interpreter(yamnet, with_yamnet, real_data):
    litert = pytest.importorskip("ai_edge_litert.interpreter")
    from benchmarks.interpreter import tag

    interpreter, tagger = litert.Interpreter(str(yamnet)), YamnetTagger()
    interpreter.allocate_tensors()
    for path in sorted((real_data / "esc10/audio").iterdir())[::80]:
        samples = read_sound(path).resampled(16_000)
        theirs, ours = tag(interpreter, samples), tagger(torch.tensor(samples))[:, :521].detach().numpy()
        # The interpreter rounds every layer's output to eight bits.
        assert theirs.max() > 0.3 and np.abs(ours - theirs).max() < 0.2
        assert np.abs(ours.mean(axis=0) - theirs.mean(axis=0)).max() < 0.06


def test_a_clips_frames_do_not_depend_on_its_batch(with_yamnet):
    network = Yamnet()
    network.layers = YamnetTagger().layers
    clips = [network.prepare(torch.tensor(noise(seconds))) for seconds in (0.01, 2.0)]
    frames, padding = network(*pad_clips(clips))
    assert frames.shape == (2, 4, 1024) and (~padding).sum(dim=1).tolist() == [1, 4]
    torch.testing.assert_close(network(*pad_clips(clips[:1]))[0][0], frames[0, :1])


@pytest.mark.parametrize("frozen", [True, False])
def test_it_trains_frozen_or_fine_tuned(with_yamnet, tmp_path, frozen):
    settings = ("--model.encoder={name: yamnet}", f"--model.freeze_encoder={frozen}", "--trainer.max_steps=1")
    stage = fit(make_stage("mle", tmp_path / "run", *settings, "--trainer.limit_val_batches=0"))
    stored = load_model(stage.folder / "model").encoder.layers[0].weight
    assert torch.equal(stored, YamnetTagger().layers[0].weight) == frozen


def test_the_file_is_fetched_into_the_cache_and_checked(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("DIVCAP_CACHE", str(tmp_path))
    assert main(["data", "--weights=yamnet", "--weights-only", f"--mirror={real_data / 'yamnet'}"]) == 0
    path = tmp_path / "yamnet" / yamnet_file.YAMNET.name
    path.write_bytes(path.read_bytes()[:-1] + b"x")
    with pytest.raises(DivcapError, match="damaged or not the official file"):
        YamnetTagger()


def test_with_no_source_the_message_says_which_file_to_put_where(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DIVCAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("DIVCAP_MIRROR", str(tmp_path / "empty"))
    assert main(["caption", "a.wav", "b.wav"]) == 1
    err = capsys.readouterr().err
    assert err.count("divcap: ") == 1 and f"Put these files in {tmp_path / 'cache/yamnet'}" in err
    assert f"{yamnet_file.YAMNET.home}/{yamnet_file.YAMNET.name}" in err


@pytest.mark.parametrize(("hertz", "expected"), [(110, [1, 0]), (220, [0, 1]), (178, [0, 0]), (0, [0, 0])])
def test_a_voice_is_low_or_high_by_its_pitch(hertz, expected):
    time = torch.arange(32_000) / 16_000
    voice = sum((2 * torch.pi * hertz * k * time).sin() / k for k in range(1, 12)) + torch.tensor(noise(2))
    assert voices_in(voice, torch.ones(4), 7680)[:2] == tuple(expected)
    assert voices_in(voice, torch.zeros(4), 7680) == Voices()
