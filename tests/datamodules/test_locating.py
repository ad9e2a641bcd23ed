import unicodedata

import pytest

from datamodules.locating import locate_audio
from divcap.errors import DivcapError


def locate(folder, names, files, **options):
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).touch()
    found = locate_audio(names, folder, **options)
    return {name: path.relative_to(folder).as_posix() for name, path in found.items()}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("a.wav", ["a.wav", " a.wav", "deep/a.wav"]),
        (" a.wav", [" a.wav", "a.wav"]),
        ("a.wav", [" a.wav"]),
        ("a.wav", ["deep/er/a.wav", ".trash/a.wav"]),
        (".\\deep\\a.wav", ["deep/a.wav", "other/a.wav"]),
        ("take.1", ["take.1.FLAC", "take.1.txt"]),
        (unicodedata.normalize("NFD", "café.wav"), ["café.wav"]),
        ("a.dat", ["a.dat"]),
        ("7fmOlUlwoNg", ["Y7fmOlUlwoNg.wav"]),
        ("7fmOlUlwoNg", ["7fmOlUlwoNg_20.000_30.000.flac"]),
    ],
)
def test_a_name_finds_the_first_of_these_files(tmp_path, name, files):
    assert locate(tmp_path, [name], files) == {name: files[0]}


def test_absolute_paths(tmp_path):
    (tmp_path / "audio").mkdir()
    (tmp_path / "a.wav").touch()
    assert list(locate_audio([str(tmp_path / "a.wav")], tmp_path / "audio").values()) == [tmp_path / "a.wav"]


def test_missing_files_are_left_out(tmp_path):
    assert locate(tmp_path, ["a.wav", "b.wav", "x" * 5000, "nul\0.wav"], ["a.wav"]) == {"a.wav": "a.wav"}
    assert locate_audio(["a.wav"], tmp_path / "absent") == {}


@pytest.mark.parametrize(("name", "files"), [("a.wav", ["x/a.wav", "y/a.wav"]), ("a", ["a.wav", "a.mp3"])])
def test_an_ambiguous_name_is_refused(tmp_path, name, files):
    with pytest.raises(DivcapError, match="could mean any of") as caught:
        locate(tmp_path, [name], files)
    assert all(file in str(caught.value) for file in files)


def test_frames_are_not_confused_with_audio(tmp_path):
    found = locate(tmp_path, ["a", "b.wav"], ["a.wav", "a.npy", "b.wav"], suffixes={".npy"})
    assert found == {"a": "a.npy"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    (tmp_path / "audio").mkdir()
    (tmp_path / "disk").mkdir()
    (tmp_path / "audio/linked").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/back").symlink_to(tmp_path / "audio")
    assert locate(tmp_path / "audio", ["a.wav"], ["linked/a.wav"]) == {"a.wav": "linked/a.wav"}
