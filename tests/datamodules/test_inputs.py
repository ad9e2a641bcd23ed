import shutil

import numpy as np
import pytest
import soundfile
import torch

from datamodules.clips import Clip
from datamodules.identity import fingerprint, identities
from datamodules.inputs import CachedInputs, FrameCache, PreparedInputs, require_readable_once
from divcap.errors import DivcapError
from divcap.models.encoders.panns import Cnn10
from divcap.models.encoders.precomputed import PrecomputedEncoder
from divcap.models.interfaces import pad_clips


def write_noise(path, seed, samples=20_000):
    soundfile.write(path, np.random.default_rng(seed).uniform(-0.5, 0.5, samples), 44_100)
    return Clip(path.name, ("noise",), path)


@pytest.fixture
def clips(tmp_path):
    return [write_noise(tmp_path / f"{index}.wav", index, 20_000 * (index + 1)) for index in range(3)]


@pytest.fixture
def encoder():
    torch.manual_seed(0)
    encoder = Cnn10(width=4).eval()
    encoder.calls = []
    encoder.register_forward_hook(lambda *arguments: encoder.calls.append(1))
    return encoder


def cached(clips, encoder, spec=None):
    return CachedInputs(
        clips, FrameCache(clips[0].source.parent / "cache", encoder, spec or {}, torch.device("cpu"))
    )


def test_cached_frames_equal_the_encoders(clips, encoder):
    prepared, inputs = PreparedInputs(clips, encoder), cached(clips, encoder)
    frames, padding = encoder(*pad_clips([prepared[index] for index in range(3)]))
    for index in range(3):
        torch.testing.assert_close(inputs[index], frames[index, ~padding[index]], atol=1e-4, rtol=1e-4)
    assert inputs.digests == prepared.digests


def test_the_cache_is_keyed_by_the_audio_the_front_end_and_the_weights(clips, encoder):
    def encodings(*arguments):
        encoder.calls.clear()
        cached(clips, encoder, *arguments)
        return len(encoder.calls)

    assert (encodings(), encodings()) == (3, 0)
    shutil.copy(clips[0].source, clips[1].source)
    assert encodings() == 0
    write_noise(clips[0].source, 9)
    assert encodings() == 1
    assert encodings({"front_end": "panns"}) == 3
    encoder.bn0.running_mean += 1
    assert encodings() == 3


def test_clips_read_side_by_side_equal_those_read_in_turn(encoder, tmp_path):
    clips = [
        write_noise(tmp_path / f"{index}.wav", index % 9, 20_000 * (3 - index % 3)) for index in range(12)
    ]

    def read_with(threads):
        shutil.rmtree(tmp_path / "cache", ignore_errors=True)
        torch.set_num_threads(threads)
        frames = cached(clips, encoder)
        prepared = PreparedInputs(clips, encoder)
        tensors = [inputs[index].clone() for inputs in (frames, prepared) for index in range(len(clips))]
        return tensors, frames.digests, identities(clips, tmp_path / "cache")

    before = torch.get_num_threads()
    try:
        tensors, *facts = read_with(threads=1)
        parallel_tensors, *parallel_facts = read_with(threads=3)
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
    assert parallel_facts == facts
    assert all(map(torch.equal, parallel_tensors, tensors))


def test_a_cut_cache_file_is_made_again(clips, encoder, tmp_path):
    whole = cached(clips, encoder)[2].clone()
    for path in tmp_path.glob("cache/frames-*/*.npy"):
        path.write_bytes(path.read_bytes()[:-8])
    assert torch.equal(cached(clips, encoder)[2], whole)


@pytest.mark.parametrize("make", [cached, PreparedInputs])
def test_damaged_files_are_counted_and_named(clips, encoder, make):
    for clip in clips[1:]:
        clip.source.write_text("not a sound")
    with pytest.raises(DivcapError, match=r"(?s)2 of 3 files cannot be read.*1\.wav.*2\.wav"):
        make(clips, encoder)


def test_inputs_past_the_memory_limit_are_read_again(clips, encoder):
    kept = PreparedInputs(clips, encoder)
    read_again, before = PreparedInputs(clips, encoder, kept_bytes=0), kept[1].clone()
    assert torch.equal(read_again[1], before)
    write_noise(clips[1].source, 9, 40_000)
    assert torch.equal(kept[1], before) and not torch.equal(read_again[1], before)


def test_an_untouched_file_is_not_decoded_again(clips, encoder, tmp_path, monkeypatch):
    def visit():
        require_readable_once(clips, tmp_path / "cache")
        return cached(clips, encoder).digests, identities(clips, tmp_path / "cache")

    first = visit()
    for name in ("inputs.read_sound", "inputs.read_content", "identity.read_sound"):
        monkeypatch.setattr(f"datamodules.{name}", lambda *_: pytest.fail("it was decoded"))
    assert visit() == first


def test_a_fingerprint_is_the_one_that_runs_have_stored_and_follows_captions_and_bytes(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"sound")
    clips = [Clip("a.wav", ("rain", "a café"), path), Clip("b", ("a dog",), ("Dog",))]
    first = fingerprint(clips, tmp_path)
    assert first == fingerprint(clips, tmp_path) == "2 clips, sha256 88b6cc43d9b2"
    assert fingerprint([Clip("a.wav", ("wind",), path), clips[1]], tmp_path) != first
    path.write_bytes(b"another sound")
    assert fingerprint(clips, tmp_path) != first


def test_precomputed_frames_are_read_from_their_files_when_asked_for(tmp_path):
    frames = np.random.default_rng(0).random((3, 4), np.float32)
    np.save(tmp_path / "a.npy", frames)
    inputs = PreparedInputs([Clip("a", ("rain",), tmp_path / "a.npy")], PrecomputedEncoder(width=4))
    assert np.array_equal(inputs[0], frames)
    (tmp_path / "a.npy").unlink()
    with pytest.raises(DivcapError, match=r"a\.npy: not a readable"):
        inputs[0]


def test_noted_lengths_of_frames_equal_those_that_are_read_and_follow_a_change(tmp_path):
    def facts(width=4, **options):
        inputs = PreparedInputs([Clip("a", ("rain",), path)], PrecomputedEncoder(width=width), **options)
        return inputs.lengths.tolist(), inputs.digests

    path = tmp_path / "a.npy"
    for length in (3, 5):
        np.save(path, np.ones((length, 4)))
        assert facts(cache_dir=tmp_path) == facts(cache_dir=tmp_path) == facts()
    with pytest.raises(DivcapError, match="has 4 channels"):
        facts(width=8, cache_dir=tmp_path)


def test_notes_survive_a_line_that_was_cut_by_a_kill(clips, tmp_path):
    first = identities(clips, tmp_path)
    (journal,) = tmp_path.glob("notes/*.jsonl")
    journal.write_bytes(journal.read_bytes()[:-20])
    assert identities(clips, tmp_path) == first
    mended = journal.read_bytes()
    assert identities(clips, tmp_path) == first and journal.read_bytes() == mended
