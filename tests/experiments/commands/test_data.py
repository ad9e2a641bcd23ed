import pytest

from divcap.cli.main import main
from tests.support.file_server import closed_port, serve_files
from tests.support.mirror import files_in, small_official_files


@pytest.fixture
def server(monkeypatch):
    with serve_files({}) as server:
        server.files |= small_official_files(monkeypatch, server.url)
        yield server


@pytest.mark.parametrize(
    ("arguments", "kinds"),
    [
        ("", {"clotho_captions": 3, "clotho_metadata": 3, "clotho_audio": 3, "Cnn10": 1}),
        (
            "--splits evaluation --weights none",
            {"clotho_captions": 1, "clotho_metadata": 1, "clotho_audio": 1},
        ),
        ("--tags", {"clotho_captions": 3, "keywords": 3}),
        ("--weights cnn14 --weights-only", {"Cnn14": 1}),
    ],
)
def test_only_what_was_asked_for_is_fetched(server, tmp_path, arguments, kinds):
    assert main(["data", "--data-root", str(tmp_path), *arguments.split()]) == 0
    assert {kind: sum(kind in name for name, _ in server.requests) for kind in kinds} == kinds
    assert len(server.requests) == sum(kinds.values())


def test_with_no_network_the_message_says_which_files_go_where(server, tmp_path, capsys):
    command = ["data", "--data-root", str(tmp_path)]
    with closed_port() as url:
        assert main([*command, "--mirror", url]) == 1
        message = capsys.readouterr().err
        assert "cannot be reached" in message and files_in(tmp_path) == {}

        for line in message.splitlines():
            if line.startswith("Put these files in "):
                folder = tmp_path / line.removeprefix("Put these files in ").partition(", or name")[0]
            elif line.startswith(f"  {server.url}/"):
                name = line.split()[0].rpartition("/")[2]
                (folder / name).write_bytes(server.files[name])
        assert main([*command, "--mirror", url]) == 0
    assert (tmp_path / "clotho/development/one.wav").is_file() and server.requests == []


@pytest.mark.parametrize(
    "name",
    [
        "clotho/clotho_captions_validation.csv",
        "clotho/clotho_metadata_evaluation.csv",
        "clotho-tags/clotho_tags_validation.csv",
        "panns/Cnn10_mAP=0.380.pth",
    ],
)
def test_a_file_that_was_cut_short_is_refused_and_kept(server, tmp_path, capsys, name):
    command = ["data", "--data-root", str(tmp_path)]
    if "tags" in name:
        command.append("--tags")
    assert main(command) == 0
    cut = (tmp_path / name).read_bytes()[:-3]
    (tmp_path / name).write_bytes(cut)
    capsys.readouterr()
    assert main(command) == 1
    printed = capsys.readouterr()
    assert f"{name}: damaged or" in printed.err and printed.out == ""
    assert (tmp_path / name).read_bytes() == cut
    (tmp_path / name).unlink()
    assert main(command) == 0
