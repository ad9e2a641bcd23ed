import json
import shlex
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest
import torch

from divcap.cli.main import main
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
    (tmp_path / "my data/clotho/clotho_captions_evaluation.csv").write_text(
        "file_name,caption_1\none.wav,Rai"
    )
    status, findings = examine()
    assert findings["clotho evaluation"]["status"] == "broken"
    assert (status, findings["cnn10 weights"]["status"]) == (1, "broken")
    assert findings["clotho validation"]["detail"] == "audio for 0 of 1 clips"


@pytest.mark.parametrize(("build", "index"), [("", ""), ("+cpu", "/whl/cpu"), ("+cu126", "/whl/cu126")])
def test_the_remedy_for_torchaudio_keeps_the_installed_torch(examine, monkeypatch, build, index):
    version = metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: f"2.14.1{build}" if name == "torch" else version(name)
    )
    monkeypatch.setitem(sys.modules, "torchaudio", None)  # Importing it then fails.
    status, findings = examine()
    assert status == 1 and "does not load" in findings["torchaudio"]["detail"]
    remedy = findings["torchaudio"]["remedy"]
    assert "torch" not in remedy.split() and "--no-deps" in remedy
    assert remedy.partition("pytorch.org")[2] == index


@pytest.mark.parametrize(
    ("major", "fault", "remedy"),
    [
        (9, None, ""),
        (7, "CUDA error: no kernel image is available for execution on the device", "TORCH=cu126"),
        (7, "CUDA error: out of memory", "another program"),
    ],
)
def test_a_card_is_ok_only_if_it_runs_a_kernel(examine, monkeypatch, major, fault, remedy):
    card = SimpleNamespace(name="A card", total_memory=2**34, major=major, minor=0)
    ones = torch.ones

    def ones_on_the_card(*shape, device=None, **options):
        if fault and device == "cuda:0":
            raise RuntimeError(fault)
        return ones(*shape, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda index: card)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch, "ones", ones_on_the_card)
    status, findings = examine()
    assert (status, findings["cuda:0"]["status"]) == ((1, "broken") if fault else (0, "ok"))
    assert remedy in findings["cuda:0"]["remedy"]


@pytest.mark.parametrize(("host", "status"), [("api.wandb.ai", "ok"), ("example.org", "missing")])
def test_a_login_is_found_and_its_key_never_shown(examine, tmp_path, host, status):
    (tmp_path / ".netrc").write_text(f"machine {host} login user password {'0' * 40}\n")
    findings = examine()[1]
    assert findings["wandb login"]["status"] == status and "0" * 40 not in str(findings)
