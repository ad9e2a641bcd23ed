"""The command and its server. The page has its own tests, in a browser."""

import io
import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import requests
import soundfile

from divcap.captioner import Captioner
from divcap.cli.main import main
from divcap.cli.serving import serving
from tests.support.sounds import noise, write_sound

pytest.importorskip("uvicorn")


@pytest.fixture
def client():
    with requests.Session() as session:
        session.trust_env = False  # No proxy.
        yield session


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return lambda: [path for path in tmp_path.glob("divcap-serve-*/**/*") if path.is_file()]


@pytest.fixture
def address(temporary, audio_model):
    with serving(Captioner.load(audio_model), 0) as address:
        yield address


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="there is no SIGHUP here")
def test_closing_the_terminal_deletes_the_uploads_quietly(client, audio_model, tmp_path):
    """Even in the middle of an upload, and of a long recording."""
    port, sound = free_port(), write_sound(tmp_path / "long.wav", noise(600, 4000), 4000).read_bytes()
    address = f"http://127.0.0.1:{port}/"
    command = [sys.executable, "-m", "divcap", "serve", "--model", str(audio_model), "--port", str(port)]
    with subprocess.Popen(
        command,
        cwd=Path(__file__).parents[3],
        env=os.environ | {"TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # The tests may be under nohup.
        text=True,
    ) as process:
        try:
            assert address in process.stdout.readline()
            with socket.create_connection(("127.0.0.1", port)) as unfinished:
                unfinished.sendall(
                    b"PUT /uploads HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9\r\n\r\nhalf"
                )
                upload = client.put(f"{address}uploads?name=a.wav", data=sound).json()["id"]
                (folder,) = tmp_path.glob("divcap-serve-*")
                assert folder.stat().st_mode & 0o077 == 0
                assert [path.read_bytes() for path in folder.rglob("*.wav")] == [sound]
                work = client.post(f"{address}captions", json={"upload": upload}, stream=True)
                lines = work.iter_lines()
                assert b"captions" in next(lines)
                process.send_signal(signal.SIGHUP)
                assert process.communicate(timeout=120) == ("", "")
                lines.close()
        finally:
            process.kill()
    assert process.returncode == 0 and not folder.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_until_it_is_stopped(client, tags_model, monkeypatch, number):
    port, names = free_port(), []

    class User:
        @staticmethod
        def sleep(_):
            names.append(client.get(f"http://127.0.0.1:{port}/model").json()["name"])
            signal.raise_signal(number)

    monkeypatch.setattr("divcap.cli.serve.time", User)
    before = signal.signal(number, signal.default_int_handler)
    try:
        assert main(["serve", "--model", str(tags_model), "--port", str(port)]) == 0
    finally:
        assert signal.signal(number, before) is signal.default_int_handler
    assert names == [str(tags_model)]


def test_only_this_computers_own_page_is_answered(client, address):
    assert address.startswith("http://127.0.0.1:")
    assert "default-src 'self'" in client.get(address).headers["Content-Security-Policy"]
    assert client.get(f"{address}model", headers={"Host": "other.test"}).status_code == 400
    assert "Access-Control-Allow-Origin" not in client.options(f"{address}uploads").headers
    assert "JSON" in client.post(f"{address}captions", data="{}").json()["error"]


@pytest.mark.parametrize("origin", ["http://other.test", "null", "http://127.0.0.1:1"])
def test_another_sites_page_is_refused(client, address, temporary, origin):
    for method, path in (("POST", "captions"), ("PUT", "uploads"), ("DELETE", "uploads/a")):
        assert client.request(method, address + path, json={}, headers={"Origin": origin}).status_code == 403
    assert temporary() == []
    assert client.put(f"{address}uploads", data=b"1", headers={"Origin": address.rstrip("/")}).ok


def test_an_upload_that_its_removal_overtook_is_not_kept(client, address, temporary):
    client.delete(f"{address}uploads/mine").raise_for_status()
    assert not client.put(f"{address}uploads?id=mine", data=b"1234").ok and temporary() == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n": None}, "n cannot be None"),
        ({"n": 0}, "must be from 1"),
        ({"diversity": 2}, "must be from 0 to 1"),
        ({"upload": "gone"}, "choose it again"),
    ],
)
def test_a_bad_request_gets_its_cause(client, address, caplog, options, cause):
    assert cause in client.post(f"{address}captions", json=options).json()["error"]
    assert caplog.records == []


def test_an_uploads_name_is_not_its_path_and_its_size_is_limited(client, audio_model, temporary):
    with serving(Captioner.load(audio_model), 0, max_upload_bytes=4) as address:
        refused = client.put(f"{address}uploads", params={"name": "big.wav"}, data=b"12345")
        assert refused.json()["error"].startswith("big.wav: too large") and temporary() == []
        client.put(f"{address}uploads", params={"name": "../a/b.wav"}, data=b"1234").raise_for_status()
        assert [path.name for path in temporary()] == ["upload.wav"]


def test_an_upload_has_a_copy_to_play_unless_it_is_damaged(client, address, temporary, tmp_path):
    for name, content in {
        "good": write_sound(tmp_path / "a.aiff", noise()).read_bytes(),
        "bad": b"1",
    }.items():
        client.put(f"{address}uploads?id={name}&name=a.aiff", data=content).raise_for_status()
    copy = client.get(f"{address}uploads/good/playable").content
    assert copy.startswith(b"fLaC") and soundfile.read(io.BytesIO(copy))[0].tolist() == noise().tolist()
    assert "not a sound file" in client.get(f"{address}uploads/bad/playable").json()["error"]
    assert sorted(path.name for path in temporary()) == ["playable.flac", "upload.aiff", "upload.aiff"]


def test_a_recording_that_breaks_off_is_played_as_far_as_it_is_captioned(client, address, tmp_path):
    samples = np.append(noise(100, 8000), np.nan)
    content = write_sound(tmp_path / "a.wav", samples, 8000, subtype="FLOAT").read_bytes()
    client.put(f"{address}uploads?id=a&name=a.wav", data=content).raise_for_status()
    answers = client.post(f"{address}captions", json={"upload": "a", "n": 1}).iter_lines()
    *windows, error, _ = map(json.loads, answers)
    assert "NaN" in error["error"]
    copy = client.get(f"{address}uploads/a/playable").content
    assert soundfile.info(io.BytesIO(copy)).duration >= windows[-1]["times"][1] >= 60


def test_a_port_in_use_is_named_or_passed_over(tags_model, capsys):
    captioner = Captioner.load(tags_model)
    with serving(captioner) as first, serving(captioner) as second:
        port = urlsplit(first).port
        assert 7860 <= port < urlsplit(second).port
        assert main(["serve", "--model", str(tags_model), "--port", str(port)]) == 1
    assert f"cannot listen on port {port}" in capsys.readouterr().err


def test_without_the_extra_the_message_names_it(tags_model, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert main(["serve", "--model", str(tags_model)]) == 1
    assert "`serve` extra" in capsys.readouterr().err
