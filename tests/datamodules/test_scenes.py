from random import Random

import numpy as np
import pytest

from benchmarks.scene_events import named_kinds, read_events
from datamodules.scenes import writing as scenes
from datamodules.scenes.captions import KINDS, describe_scene
from datamodules.scenes.sounds import RATE, render_scene
from datamodules.scenes.writing import write_scenes
from divcap.audio.reading import read_sound
from divcap.errors import DivcapError
from divcap.tables import read_captions
from tests.support.mirror import files_in

CLIPS = {"development": 3, "evaluation": 2}


def test_scenes_are_distinct_labelled_files_in_clothos_layout(tmp_path):
    write_scenes(folder := tmp_path / "clotho", clips=CLIPS)
    digests = set()
    for split, count in CLIPS.items():
        clips, events = read_captions(folder / f"clotho_captions_{split}.csv"), read_events(folder, split)
        assert len(clips) == count
        for clip in clips:
            sound = read_sound(folder / split / clip.file_name)
            assert "synthetic" in clip.file_name and 2 <= sound.seconds <= 3
            assert 0.05 < abs(sound.samples).max() < 1
            assert [named_kinds(caption) for caption in clip.captions] == [set(events[clip.file_name])] * 5
            digests.add(sound.digest())
    assert len(digests) == 5


def test_captions_differ_and_name_exactly_the_events():
    random = Random(0)
    for _ in range(300):
        kinds = random.sample(KINDS, random.choice([2, 3]))
        captions = describe_scene(random, kinds)
        assert len(set(captions)) == 5
        assert all(named_kinds(caption) == set(kinds) for caption in captions)


@pytest.mark.parametrize("seconds", [0.2, 2.0])
def test_every_kind_is_audible(seconds):
    for first, second in zip(KINDS, KINDS[1:] + KINDS[:1], strict=True):
        samples = render_scene(np.random.default_rng(0), [first, second], seconds)
        assert len(samples) == round(seconds * RATE)
        assert all(0.02 < abs(half).max() <= 1 for half in np.array_split(samples, 2))


def test_the_seed_decides_every_byte(tmp_path):
    for name, seed in {"a": 0, "b": 0, "c": 1}.items():
        write_scenes(tmp_path / name, clips={"validation": 2}, seed=seed)
    first, again, other = (files_in(tmp_path / name) for name in "abc")
    assert first == again and all(first[name] != other[name] for name in first if name.endswith(".wav"))


def test_a_whole_folder_is_reused_and_a_broken_one_mended(tmp_path, monkeypatch):
    write_scenes(folder := tmp_path / "clotho", clips=CLIPS)
    whole = files_in(folder)
    next(folder.glob("evaluation/*.wav")).unlink()
    write_scenes(folder, clips=CLIPS)

    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(scenes, "render_scene", interrupt)
    write_scenes(folder, clips=CLIPS)
    with pytest.raises(KeyboardInterrupt):
        write_scenes(folder, clips=CLIPS, seed=1)
    assert files_in(tmp_path) == {f"clotho/{name}": content for name, content in whole.items()}


def test_real_data_is_never_replaced(tmp_path):
    (tmp_path / "clotho").mkdir()
    (tmp_path / "clotho/mine.wav").write_bytes(b"mine")
    with pytest.raises(DivcapError, match="not synthetic scenes"):
        write_scenes(tmp_path / "clotho", clips=CLIPS)
    assert files_in(tmp_path) == {"clotho/mine.wav": b"mine"}


def test_a_negative_number_of_scenes_is_refused(tmp_path):
    with pytest.raises(DivcapError, match="negative"):
        write_scenes(tmp_path / "clotho", clips={"validation": -1})
