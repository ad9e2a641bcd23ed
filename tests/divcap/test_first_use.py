"""The built-in model, as a new user meets it. The sounds are generated, so only the tagger is needed."""

import json
import os
import re
from pathlib import Path

import numpy as np
import pytest

from datamodules.scenes.sounds import RATE, render_scene
from divcap.cli.main import main
from divcap.files.yamnet import YAMNET
from tests.support.sounds import write_sound

WORDS = {"siren": "siren", "bell": "bell", "birds": "bird", "horn": "horn", "alarm": "beep"}


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """With a mirror on this machine to fetch the tagger from."""
    data = os.environ.get("DIVCAP_TEST_DATA")
    folders = filter(None, [os.environ.get("DIVCAP_MIRROR"), data and Path(data, "yamnet")])
    mirror = next((folder for folder in folders if Path(folder, YAMNET.name).is_file()), None)
    if mirror is None:
        pytest.skip(f"set DIVCAP_MIRROR to a folder that has {YAMNET.name}")
    monkeypatch.setenv("DIVCAP_MIRROR", str(mirror))
    monkeypatch.setenv("DIVCAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_first_caption_names_its_own_sound_and_so_do_the_rest_when_it_is_sure(
    empty_cache, tmp_path, capsys
):
    paths = [
        write_sound(tmp_path / f"{number}.wav", render_scene(np.random.default_rng(0), [kind], 4), RATE)
        for number, kind in enumerate(WORDS)
    ]
    assert main(["caption", *map(str, paths), "--json"]) == 0
    assert list(empty_cache.rglob(YAMNET.name))
    for word, result in zip(WORDS.values(), json.loads(capsys.readouterr().out), strict=True):
        named = [set(re.findall("|".join(WORDS.values()), caption)) for caption in result["captions"]]
        count = 5 if result["confidence"] >= 0.8 else 1
        assert named[:count] == [{word}] * count and len(set(result["captions"])) == 5, result["captions"]
