import random
import re
import shutil
from functools import partial

import py7zr
import pytest

from datamodules.download.archives import unpack_folder
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from tests.support.mirror import files_in, seven_zip

SOUND = random.Random(0).randbytes(20_000)


def assert_refused(tmp_path, content, cause):
    (tmp_path / "audio.7z").write_bytes(content)
    (tmp_path / "data").mkdir()
    with pytest.raises(DivcapError, match=cause):
        unpack_folder(tmp_path / "audio.7z", tmp_path / "data/split")
    assert files_in(tmp_path) == {"audio.7z": content} and not any((tmp_path / "data").iterdir())


def test_unpacking_clears_what_a_killed_run_left(tmp_path):
    members = {"split/ spaced.wav": SOUND, "split/deep/é.wav": b"two"}
    (tmp_path / "audio.7z").write_bytes(seven_zip(members))
    (tmp_path / "data/.split.unpacking/split").mkdir(parents=True)
    (tmp_path / "data/.split.unpacking/split/half.wav").write_bytes(b"half")
    unpack_folder(tmp_path / "audio.7z", tmp_path / "data/split")
    assert files_in(tmp_path / "data") == members


@pytest.mark.parametrize("name", ["../out", "split/../../out", "split\\..\\..\\out", "other/a.wav", "{}/out"])
def test_members_stay_inside_the_folder(tmp_path, name):
    archive = seven_zip({"split/a.wav": b"sound", name.format(tmp_path): b"stray"})
    assert_refused(tmp_path, archive, "is not a plain file inside split/")


def test_a_file_in_place_of_the_folder(tmp_path):
    assert_refused(tmp_path, seven_zip({"split": b"sound"}), "is not a plain file inside split/")


def test_links_are_refused(tmp_path, tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    (source / "link").symlink_to("..")
    with py7zr.SevenZipFile(source / "audio.7z", "w") as archive:
        archive.write(source / "link", "split/link")
    assert_refused(tmp_path, (source / "audio.7z").read_bytes(), "'split/link' is not a plain file")


@pytest.mark.parametrize("damage", ["cut", "changed", "not 7z"])
def test_a_damaged_archive_leaves_no_folder(tmp_path, damage):
    whole = seven_zip({"split/a.wav": b"first", "split/b.wav": SOUND})
    forms = {"cut": whole[:9000], "changed": whole[:9000] + b"four" + whole[9004:], "not 7z": b"<html>"}
    assert_refused(tmp_path, forms[damage], "not a 7z archive, or damaged")


def test_space_is_checked_before_unpacking(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=10_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert_refused(tmp_path, seven_zip({"split/a.wav": bytes(50_000)}), "needs 50.0 kB, but only 10.0 kB")


def test_unpacking_shows_its_progress_in_a_log(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("divcap.files.downloading.progress_bar", partial(progress_bar, log_seconds=0))
    monkeypatch.setattr("py7zr.compressor.get_default_blocksize", lambda: 5000)
    (tmp_path / "audio.7z").write_bytes(seven_zip({"split/a.wav": SOUND}))
    unpack_folder(tmp_path / "audio.7z", tmp_path / "split")
    shares = [int(share) for share in re.findall(r"audio\.7z: +(\d+)%", capsys.readouterr().err)]
    assert shares == sorted(shares) and any(20 < share < 80 for share in shares) and shares[-1] > 90
