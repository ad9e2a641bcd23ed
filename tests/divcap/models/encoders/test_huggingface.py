import json
import shutil
import socket
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

from divcap.captioner import Captioner
from divcap.errors import DivcapError
from divcap.models.caption_model import CaptionModel
from divcap.models.encoders.huggingface.encoder import HuggingFaceEncoder
from divcap.models.interfaces import pad_clips
from divcap.models.storage import load_model, save_model
from divcap.text.cider import DocumentFrequencies
from divcap.text.vocabulary import Vocabulary

hf = pytest.importorskip("transformers")
pytestmark = pytest.mark.filterwarnings("ignore:At least one mel filter")

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}


def ast():
    model = hf.ASTForAudioClassification(hf.ASTConfig(**SMALL, max_length=106, num_mel_bins=36))
    return model, hf.ASTFeatureExtractor(max_length=106, num_mel_bins=36, mean=-3.0)


def clap(fused=False):
    audio = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": [1] * 4, "enable_fusion": fused}
    config = hf.ClapConfig(
        audio_config={**audio, "num_attention_heads": [1] * 4}, text_config={**SMALL, "vocab_size": 8}
    )
    return hf.ClapModel(config), hf.ClapFeatureExtractor(
        max_length_s=1, truncation="fusion" if fused else "rand_trunc"
    )


def whisper():
    sizes = {"d_model": 16, "encoder_attention_heads": 2, "decoder_attention_heads": 2, "encoder_ffn_dim": 16}
    config = hf.WhisperConfig(**sizes, encoder_layers=2, decoder_layers=1, max_source_positions=50)
    return hf.WhisperForConditionalGeneration(config), hf.WhisperFeatureExtractor(chunk_length=1)


def wav2vec2():
    config = hf.Wav2Vec2Config(**SMALL, conv_dim=[4] * 7, num_conv_pos_embedding_groups=2)
    return hf.Wav2Vec2ForCTC(config), hf.Wav2Vec2FeatureExtractor()


MAKERS = {"ast": ast, "clap": clap, "fused": lambda: clap(True), "whisper": whisper, "wav2vec2": wav2vec2}
# Samples in a window, and the frames of 0.4 seconds.
SIZES = {"ast": (17_200, 4), "clap": (48_000, 13), "fused": (48_000, 13)}
SIZES |= {"whisper": (16_000, 20), "wav2vec2": (320_000, 19)}
every_family = pytest.mark.parametrize("family", MAKERS)


@pytest.fixture(scope="module")
def pretrained(tmp_path_factory):
    """Family -> its folder, transformers' whole model, and its feature extractor."""
    made = {}
    for family, make in MAKERS.items():
        torch.manual_seed(0)
        model, extractor = make()
        with torch.no_grad():
            for name, value in model.state_dict().items():  # So that no weight equals a fresh one.
                if value.is_floating_point():
                    value += 0.1 * (torch.rand_like(value) if "running" in name else torch.randn_like(value))
        folder = tmp_path_factory.mktemp(family)
        model.save_pretrained(folder)
        extractor.save_pretrained(folder)
        made[family] = folder, model.eval(), extractor
    return made


def caption_model(source, **options):
    captions = ["a dog barks", "rain falls"]
    vocabulary = Vocabulary.from_captions(captions)
    frequencies = DocumentFrequencies.of(vocabulary.encode(captions, 6), np.arange(2))
    encoder = {"name": "huggingface", "model": str(source), **options}
    decoder = {"name": "transformer", "width": 8, "heads": 2, "feed_forward": 8}
    return CaptionModel.initial(
        None, vocabulary, frequencies, encoder=encoder, decoder=decoder, max_tokens=6
    ).eval()


def sound(length, seed=0):
    return torch.randn(int(length), generator=torch.Generator().manual_seed(seed)) * torch.linspace(
        0.01, 0.3, int(length)
    )


@torch.no_grad()
def encode(encoder, *clips):
    frames, padding = encoder(*pad_clips([encoder.prepare(clip) for clip in clips]))
    assert frames.shape[2] == encoder.width
    return [clip[~mask] for clip, mask in zip(frames, padding, strict=True)]


@torch.no_grad()
def reference(family, model, extractor, samples):
    inputs = extractor(samples.numpy(), sampling_rate=extractor.sampling_rate, return_tensors="pt")
    if family == "ast":
        patches = model.audio_spectrogram_transformer(inputs.input_values).last_hidden_state[0, 2:]
        return (patches[:10] + patches[10:20] + patches[20:]) / 3  # Three bands of ten patches.
    if family == "whisper":
        return model.model.encoder(inputs.input_features).last_hidden_state[0]
    if family == "wav2vec2":
        return model.base_model(inputs.input_values).last_hidden_state[0]
    maps = model.audio_model(inputs.input_features.float(), is_longer=torch.tensor([[False]]))
    return maps.last_hidden_state[0].mean(dim=1).T


def assert_close(ours, theirs, tolerance=2e-5):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


@every_family
def test_frames_are_transformers_own_without_those_of_padding(pretrained, family):
    folder, model, extractor = pretrained[family]
    encoder = caption_model(folder).encoder
    window, count = SIZES[family]
    short, whole = sound(0.4 * extractor.sampling_rate), sound(window)
    assert encoder.sample_rate == extractor.sampling_rate
    assert_close(encode(encoder, short)[0], reference(family, model, extractor, short)[:count])
    assert_close(encode(encoder, whole)[0], reference(family, model, extractor, whole))


@every_family
def test_a_long_clip_is_its_windows_joined(pretrained, family):
    encoder = caption_model(pretrained[family][0]).encoder
    parts = [sound(0.7 * SIZES[family][0], seed) for seed in range(3)]
    assert_close(encode(encoder, torch.cat(parts))[0], torch.cat(encode(encoder, *parts)))


@every_family
def test_frames_do_not_depend_on_the_batch(pretrained, family):
    encoder = caption_model(pretrained[family][0], pool=3).encoder
    clips = [sound(9000), sound(1), sound(SIZES[family][0] + 1), torch.zeros(5000)]
    alone = [encode(encoder, clip)[0] for clip in clips]
    encoder.family.windows_at_once = 3  # As on a GPU.
    assert_close(encode(encoder, *clips), alone)
    assert len(alone[1]) == 1


def test_pooling_averages_frames_and_keeps_the_remainder(pretrained):
    folder = pretrained["whisper"][0]
    (frames,) = encode(caption_model(folder).encoder, sound(6400))
    (pooled,) = encode(caption_model(folder, pool=8).encoder, sound(6400))
    assert_close(pooled, torch.stack([part.mean(dim=0) for part in frames.split(8)]))


@every_family
def test_a_stored_model_loads_whole_without_its_source(pretrained, family, tmp_path, monkeypatch):
    source = shutil.copytree(pretrained[family][0], tmp_path / "source")
    model = caption_model(source, pool=2)
    save_model(model, tmp_path / "model")
    shutil.rmtree(source)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a stored model used the network"))
    assert_close(
        encode(load_model(tmp_path / "model").encoder, sound(9000)), encode(model.encoder, sound(9000)), 0
    )
    assert str(tmp_path) not in (tmp_path / "model" / "model.json").read_text()
    assert len(Captioner.load(tmp_path / "model").caption(sound(9000), sample_rate=22_050, n=2)) == 2


@pytest.mark.parametrize("family", ["ast", "clap", "whisper", "wav2vec2"])
def test_fine_tuning_reaches_every_weight_and_follows_torchs_seed(pretrained, family):
    encoder = caption_model(pretrained[family][0]).encoder.train()
    batch = pad_clips([encoder.prepare(sound(length)) for length in (900, 12_000)])
    passes = []
    for _ in range(2):
        torch.manual_seed(0)
        passes.append(encoder(*batch)[0])
    assert_close(*passes, 0)
    passes[0].square().sum().backward()
    assert [
        name for name, each in encoder.named_parameters() if each.requires_grad and each.grad is None
    ] == []


def edit_json(path, **changes):
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def drop_a_weight(folder):
    weights = safetensors.torch.load((folder / "model.safetensors").read_bytes())
    del weights["model.encoder.conv1.bias"]
    safetensors.torch.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (drop_a_weight, "absent or of another shape: 'encoder.conv1.bias'"),
        (lambda folder: edit_json(folder / "config.json", encoder_ffn_dim=8), "of another shape"),
        (lambda folder: edit_json(folder / "config.json", model_type="bert"), "'bert'.*precomputed"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "JSON"),
        (lambda folder: (folder / "preprocessor_config.json").unlink(), "preprocessor_config.json"),
        (lambda folder: edit_json(folder / "preprocessor_config.json", chunk_length=2), "200 time steps"),
        (lambda folder: (folder / "model.safetensors").unlink(), "model.safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot be read"),
        (shutil.rmtree, "no such model folder"),
    ],
)
def test_a_damaged_folder_is_named_with_the_cause(pretrained, tmp_path, damage, cause):
    folder = shutil.copytree(pretrained["whisper"][0], tmp_path / "source")
    damage(folder)
    with pytest.raises(DivcapError, match=cause) as caught:
        caption_model(folder)
    assert str(caught.value).startswith(str(folder))


def test_code_that_a_model_names_is_neither_run_nor_stored(pretrained, tmp_path):
    folder = shutil.copytree(pretrained["whisper"][0], tmp_path / "source")
    (folder / "custom.py").write_text("raise SystemExit('ran')")
    edit_json(folder / "config.json", auto_map={"AutoModel": "custom.Model"}, attn_implementation="custom")
    assert "custom" not in json.dumps(caption_model(folder).architecture)


@pytest.mark.parametrize(
    "options", [{}, {"model": "x", "pool": 0}, {"model": "x", "trust_remote_code": True}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(DivcapError, match="pool"):
        HuggingFaceEncoder.initial(None, **options)


def test_without_transformers_the_message_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(DivcapError, match="`hf` extra"):
        caption_model(tmp_path)


def test_the_real_whisper_tiny(tmp_path):
    name = "openai/whisper-tiny"
    try:
        theirs = hf.WhisperForConditionalGeneration.from_pretrained(name)
        extractor = hf.WhisperFeatureExtractor.from_pretrained(name)
    except OSError as error:
        pytest.skip(f"{name} is out of reach: {error}")
    save_model(caption_model(name), tmp_path / "model")
    model = load_model(tmp_path / "model")
    assert model.architecture["encoder"]["model"] == name
    (frames,) = encode(model.encoder, sound(80_000))
    assert_close(frames, reference("whisper", theirs, extractor, sound(80_000))[:250], 1e-3)
