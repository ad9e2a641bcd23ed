import json
import shlex
from importlib import metadata

import pytest

from divcap.cli.main import main
from experiments.commands import doctor
from tests.support.file_server import serve_files
from tests.support.mirror import small_official_files
from tests.support.wandb_runs import new_user


@pytest.fixture
def examine(tmp_path, monkeypatch, capsys):
    """Runs the command for a user with no Java or login, and fails if it uses the network."""
    for name in ("PATH", "DIVCAP_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("DIVCAP_JAVA", str(tmp_path / "java"))

    def run():
        capsys.readouterr()
        status = main(["doctor", "--data-root", str(tmp_path / "my data"), "--json"])
        return status, {finding["name"]: finding for finding in json.loads(capsys.readouterr().out)}

    with new_user(tmp_path):
        yield run


def test_whatever_is_missing_has_a_remedy(examine, capsys):
    status, findings = examine()
    assert status == 0 and findings["torch"]["detail"] == metadata.version("torch")
    assert findings["av"]["status"] == "ok"
    missing = {name for name, finding in findings.items() if finding["status"] == "missing"}
    assert missing >= {"clotho evaluation", "clotho tags", "cnn10 weights", "java", "wandb login"}
    assert all(findings[name]["remedy"] for name in missing)
    main(["doctor"])
    assert "-> wandb login" in capsys.readouterr().out


def test_the_remedies_for_data_work(examine, monkeypatch, tmp_path):
    with serve_files({}) as server:
        server.files |= small_official_files(monkeypatch, server.url)
        remedies = {
            name: f["remedy"] for name, f in examine()[1].items() if f["remedy"].startswith("divcap data")
        }
        assert [main(shlex.split(remedy)[1:]) for remedy in remedies.values()] == [0] * 6
    findings = examine()[1]
    assert {findings[name]["status"] for name in remedies} == {"ok"}

    (tmp_path / "my data/clotho/validation/one.wav").unlink()
    (tmp_path / "my data/panns/Cnn10_mAP=0.380.pth").write_bytes(b"other")
    status, findings = examine()
    assert (status, findings["cnn10 weights"]["status"]) == (1, "broken")
    assert findings["clotho validation"]["detail"] == "audio for 0 of 1 clips"


def test_a_package_that_does_not_load(examine, monkeypatch):
    def import_module(name):
        if name == "torchaudio":
            raise OSError("undefined symbol")

    monkeypatch.setattr(doctor, "import_module", import_module)
    status, findings = examine()
    assert status == 1 and "undefined symbol" in findings["torchaudio"]["detail"]


@pytest.mark.parametrize(("host", "status"), [("api.wandb.ai", "ok"), ("example.org", "missing")])
def test_a_login_is_found_and_its_key_never_shown(examine, tmp_path, host, status):
    (tmp_path / ".netrc").write_text(f"machine {host} login user password {'0' * 40}\n")
    findings = examine()[1]
    assert findings["wandb login"]["status"] == status and "0" * 40 not in str(findings)
