import hashlib
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import pytest
import requests
from requests import ConnectTimeout, ReadTimeout

from divcap import __version__
from divcap.errors import DivcapError
from divcap.files import downloading
from divcap.files.downloading import ATTEMPTS, download, partial_path
from tests.support.file_server import closed_port, serve_files

CONTENT = random.Random(0).randbytes(1 << 20)
OFFICIAL = {"checksum": f"sha256:{hashlib.sha256(CONTENT).hexdigest()}", "size": len(CONTENT)}
HALF = len(CONTENT) // 2


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloading, "sleep", lambda seconds: None)
    with serve_files({"file": CONTENT}) as server:
        yield server


@pytest.fixture
def target(tmp_path):
    return tmp_path / "data" / "file"


def starts(server):
    return [start for _, start in server.requests]


def visible(folder):
    return [path.name for path in folder.iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize(
    ("faults", "expected_starts"),
    [
        ([], [0]),
        (["drop"], [0, HALF]),
        (["drop unannounced"], [0, HALF]),
        (["drop", "ignore range"], [0, HALF]),
        (["drop", "wrong range"], [0, HALF, 0]),
        (["corrupt"], [0, 0]),
        (["drop", "corrupt"], [0, HALF, 0]),
        ([503, 429], [0, 0, 0]),
        # More failures than the limit, but with progress among them.
        ([503] * 4 + ["drop"] + [503] * 4, [0] * 5 + [HALF] * 5),
    ],
    ids=str,
)
def test_faults_are_overcome(server, target, faults, expected_starts):
    server.faults += faults
    download(f"{server.url}/file", target, **OFFICIAL)
    assert target.read_bytes() == CONTENT
    assert (starts(server), visible(target.parent)) == (expected_starts, ["file"])


def test_a_stalled_transfer_is_resumed(server, target):
    server.faults.append("stall")
    download(f"{server.url}/file", target, **OFFICIAL, stall_seconds=1)
    assert target.read_bytes() == CONTENT and starts(server)[-1] == HALF


@pytest.mark.parametrize("faults", [[ConnectTimeout] * 2, [ReadTimeout] * (ATTEMPTS - 1)])
def test_time_outs_before_the_first_answer_are_overcome(server, target, monkeypatch, faults):
    real, left = requests.get, list(faults)

    def get(*arguments, **options):
        if left:
            raise left.pop()
        return real(*arguments, **options)

    monkeypatch.setattr(requests, "get", get)
    download(f"{server.url}/file", target, **OFFICIAL)
    assert target.read_bytes() == CONTENT


def test_the_next_run_continues_from_what_was_kept(server, target):
    server.faults += ["drop"] + [503] * (ATTEMPTS - 1)
    with pytest.raises(DivcapError, match=r"failed 6 times in a row .*503.*524\.3 kB is kept"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert not target.exists() and partial_path(target).read_bytes() == CONTENT[:HALF]
    download(f"{server.url}/file", target, **OFFICIAL)
    assert target.read_bytes() == CONTENT and starts(server)[ATTEMPTS:] == [HALF]


@pytest.mark.parametrize("size", [len(CONTENT), None])
@pytest.mark.parametrize("left", [CONTENT, b"stale", CONTENT + b"more"], ids=["whole", "stale", "too long"])
def test_whatever_a_killed_run_left(server, target, left, size):
    target.parent.mkdir()
    partial_path(target).write_bytes(left)
    download(f"{server.url}/file", target, checksum=OFFICIAL["checksum"], size=size)
    assert target.read_bytes() == CONTENT
    assert (0 in starts(server)) == (left != CONTENT)


def test_corrupt_bytes_never_take_the_name(server, target):
    server.faults += ["corrupt"] * 2
    with pytest.raises(DivcapError, match="arrived damaged twice: its sha256 is"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert visible(target.parent) == []


def test_a_login_page_does_not_replace_what_was_kept(server, target):
    target.parent.mkdir()
    partial_path(target).write_bytes(CONTENT[:HALF])
    server.files["file"] = b"<html>Please log in</html>"
    server.faults.append("ignore range")
    with pytest.raises(DivcapError, match="the server offers 26 bytes, not 1,048,576"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert partial_path(target).read_bytes() == CONTENT[:HALF]


def test_a_missing_file_is_not_retried_and_secrets_are_not_shown(server, target):
    with pytest.raises(DivcapError) as caught:
        download(server.url.replace("//", "//me:secret@") + "/absent?token=secret", target, **OFFICIAL)
    assert str(caught.value) == f"{server.url}/absent: the server answered 404 Not Found"
    assert len(server.requests) == 1


def test_no_network_gives_up_after_two_pauses(server, target, monkeypatch):
    pauses = []
    monkeypatch.setattr(downloading, "sleep", pauses.append)
    with closed_port() as url, pytest.raises(DivcapError, match="cannot be reached"):
        download(f"{url}/file", target, **OFFICIAL)
    assert len(pauses) == 2 and visible(target.parent) == []


def test_a_file_that_is_there_is_checked_and_left_alone(server, target):
    target.parent.mkdir()
    target.write_bytes(CONTENT)
    download(f"{server.url}/file", target, **OFFICIAL)
    target.write_bytes(b"mine")
    with pytest.raises(DivcapError, match="damaged or not the official file"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert target.read_bytes() == b"mine" and server.requests == []


def test_free_space_is_checked_first(server, target, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(DivcapError, match=r"needs 1\.0 MB, but only 1\.0 kB is free"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert server.requests == []


def test_a_disk_that_fills_up_keeps_the_bytes_so_far(server, target, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(DivcapError, match="cannot write: No space left"):
        patch.setattr("os.fsync", full)
        download(f"{server.url}/file", target, **OFFICIAL)
    assert not target.exists() and partial_path(target).read_bytes() == CONTENT


def test_two_runs_at_once_download_once(server, target):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: download(f"{server.url}/file", Path(target), **OFFICIAL), range(2)))
    assert target.read_bytes() == CONTENT and len(server.requests) == 1


def test_the_server_is_told_who_asks_and_its_pauses_are_kept(server, target, monkeypatch, capsys):
    pauses = []
    monkeypatch.setattr(downloading, "sleep", pauses.append)
    server.faults += [(429, "60"), (503, formatdate(time.time() + 500, usegmt=True)), (429, "soon")]
    download(f"{server.url}/file", target, **OFFICIAL)
    assert pauses == [60, pytest.approx(450, abs=50), 4] and target.read_bytes() == CONTENT
    assert server.agents == [f"divcap/{__version__}"] * 4
    assert "waiting 60 seconds, as the server asks" in capsys.readouterr().err


def test_a_very_long_pause_is_reported_and_not_waited_for(server, target):
    server.faults.append((429, "3600"))
    with pytest.raises(DivcapError, match=r"429 .* a wait of 60 minutes"):
        download(f"{server.url}/file", target, **OFFICIAL)
    assert len(server.requests) == 1
