import json
import os
from pathlib import Path

import pytest

from divcap.errors import DivcapError
from divcap.files.atomic import atomic_file, atomic_folder, write_json, write_text


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_file_appears_with_its_folders(tmp_path):
    path = tmp_path / "new" / ("é" * 120 + ".json")
    write_json(path, {"word": "café"})
    assert json.loads(path.read_bytes()) == {"word": "café"}
    assert names(path.parent) == [path.name]


def test_an_interrupted_write_leaves_the_old_file_alone(tmp_path):
    write_text(tmp_path / "a.csv", "old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a.csv") as draft:
        assert draft.suffix == ".csv"
        draft.write_text("half")
        raise KeyboardInterrupt
    assert names(tmp_path) == ["a.csv"]
    assert (tmp_path / "a.csv").read_text() == "old"


def test_writing_goes_through_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


@pytest.mark.parametrize("name", ["folder", "file/below", ".", "pipe"])
def test_what_cannot_be_a_file_is_named_and_left_alone(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("folder").mkdir()
    Path("file").touch()
    os.mkfifo("pipe")
    with pytest.raises(DivcapError, match=f"^{name}: cannot write"):
        write_text(Path(name), "text")
    assert names(tmp_path) == ["file", "folder", "pipe"]
    assert Path("pipe").is_fifo()


def test_a_folder_is_replaced_whole(tmp_path):
    write_text(tmp_path / "model" / "old", "")
    with atomic_folder(tmp_path / "model") as draft:
        write_text(draft / "new", "")
        assert names(tmp_path / "model") == ["old"]
    assert (names(tmp_path), names(tmp_path / "model")) == (["model"], ["new"])


@pytest.mark.parametrize("fail", [lambda draft: (draft / "a" / "b").touch(), Path.rmdir])
def test_a_failure_while_writing_or_swapping_keeps_the_old_folder(tmp_path, fail):
    write_text(tmp_path / "model" / "old", "")
    with pytest.raises(DivcapError, match="model: cannot write"), atomic_folder(tmp_path / "model") as draft:
        fail(draft)
    assert (names(tmp_path), names(tmp_path / "model")) == (["model"], ["old"])


def test_a_folder_does_not_replace_a_file(tmp_path):
    write_text(tmp_path / "notes", "mine")
    with pytest.raises(DivcapError, match="notes: cannot write"), atomic_folder(tmp_path / "notes"):
        pass
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_what_is_replaced_keeps_its_mode(tmp_path, mode):
    write_text(path := tmp_path / "model" / "a.csv", "old")
    path.chmod(mode)
    with atomic_file(path) as draft:
        draft.write_text("new")
        assert draft.stat().st_mode & 0o077 == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", mode)
    path.parent.chmod(0o750)
    with atomic_folder(path.parent):
        pass
    assert path.parent.stat().st_mode & 0o777 == 0o750
