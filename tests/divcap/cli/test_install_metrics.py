"""`divcap install-metrics`, with a fake conda and a Maven repository on loopback."""

import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from divcap.cli.main import main
from divcap.metrics.external.java import metrics_folder
from divcap.metrics.external.spice import CORENLP_JARS, corenlp_jars
from tests.support.fake_java import bare_machine, write_java, write_program

MKDIR, CP = shutil.which("mkdir"), shutil.which("cp")


@pytest.fixture
def path_folder(tmp_path, monkeypatch):
    return bare_machine(tmp_path, monkeypatch)


@pytest.fixture
def maven(tmp_path, monkeypatch):
    folder, requests = tmp_path / "maven/edu/stanford/nlp/stanford-corenlp/3.6.0", []
    folder.mkdir(parents=True)
    for name in CORENLP_JARS:
        (folder / name).write_text(name)
        (folder / f"{name}.sha1").write_text(f"{hashlib.sha1(name.encode()).hexdigest()}  {name}\n")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "maven")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/", folder=folder, requests=requests)
        server.shutdown()


@pytest.fixture
def install(path_folder, maven, capsys):
    def install(*arguments):
        return main(["install-metrics", "--maven", maven.url, *arguments]), *capsys.readouterr()

    return install


def test_java_and_corenlp_are_installed_into_the_cache_once(install, path_folder, maven, tmp_path):
    write_java(path_folder, "17")
    java, log = write_java(tmp_path / "package"), tmp_path / "conda.log"
    write_program(path_folder / "conda", f'echo "$@" >> "{log}"; {MKDIR} -p "$5/bin"; {CP} "{java}" "$5/bin"')
    for _ in range(2):
        assert install("spice", "spider")[:2] == (0, "spice: ready\nspider: ready\n")
    assert log.read_text().splitlines() == [
        f"create -y -q -p {metrics_folder() / 'java'} --override-channels -c conda-forge openjdk=11"
    ]
    assert tuple(jar.read_text() for jar in corenlp_jars()) == CORENLP_JARS
    assert len(maven.requests) == 4


def test_check_installs_nothing(install, maven):
    status, out, _ = install("--check")
    assert (status, out.count(": unavailable: needs")) == (1, 10)
    assert not maven.requests
    assert not metrics_folder().exists()


@pytest.mark.parametrize(
    ("suffix", "content", "cause"),
    [("", "other bytes", "arrived damaged"), (".sha1", "<html>", "not a checksum"), ("", None, "404")],
)
def test_a_bad_jar_is_not_kept(install, path_folder, maven, suffix, content, cause):
    write_java(path_folder)
    served = maven.folder / (CORENLP_JARS[1] + suffix)
    served.unlink()
    if content:
        served.write_text(content)
    status, out, err = install("spice")
    assert (status, [jar.exists() for jar in corenlp_jars()]) == (1, [True, False])
    assert out.startswith("spice: unavailable")
    assert cause in err
    assert f"put {CORENLP_JARS[1]} in {corenlp_jars()[1].parent}" in err


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "no micromamba, mamba or conda"),
        (f"{MKDIR} -p \"$5\"; echo 'error: disk full'; exit 1", "disk full"),
    ],
)
def test_failing_to_install_java_does_not_stop_the_rest(install, path_folder, script, cause):
    if script:
        write_program(path_folder / "micromamba", script)
    status, _, err = install()
    assert status == 1
    assert cause in err
    assert "set DIVCAP_JAVA" in err
    assert "pip install '.[hf]'" in err
    assert not (metrics_folder() / "java").exists()
    assert all(jar.exists() for jar in corenlp_jars())


def test_an_unknown_metric(install):
    status, _, err = install("spicy")
    assert (status, "unknown metrics 'spicy'" in err) == (1, True)
