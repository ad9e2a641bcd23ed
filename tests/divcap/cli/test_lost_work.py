"""`divcap caption -o` never replaces a whole output with a part, when a drive inside the library goes."""

import shutil
from pathlib import Path

import pytest

from divcap.cli.main import main
from divcap.files.outputs import written_folder
from tests.support.sounds import noise, write_sound

DRIVE = Path("library/drive")


@pytest.fixture
def caption(audio_model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for number, name in enumerate(["a.wav", "near/b.wav", "near/c.wav", "drive/d.wav", "drive/deep/e.wav"]):
        write_sound(Path("library", name), noise(0.1 + number / 100, seed=number))

    def run(*arguments):
        status = main(["caption", *map(str, arguments), "-n", "1", "--model", str(audio_model)])
        return status, capsys.readouterr().err

    return run


def unmount():
    DRIVE.rename("away")
    DRIVE.mkdir()


def unmount_and_remove_the_folder():
    DRIVE.rename("away")


def unmount_over_other_files():
    unmount()
    (DRIVE / ".DS_Store").write_text("Finder's")
    write_sound(DRIVE / "saved while it was away.wav", noise(0.1))


def break_a_link():
    DRIVE.rename("away")
    DRIVE.symlink_to("/nowhere/drive")


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("out.csv", unmount),
        ("out.json", unmount_and_remove_the_folder),
        ("out.txt", unmount_over_other_files),
        ("library/out.csv", break_a_link),
    ],
)
def test_the_output_stays_while_a_drive_is_away(caption, name, fault):
    assert caption("library", "-o", name)[0] == 0
    whole = Path(name).read_bytes()
    fault()
    for force in ([], ["--force"]):
        status, err = caption("library", "-o", name, *force)
        assert (status, Path(name).read_bytes()) == (1, whole)
        assert "not replaced" in err and "library/drive'" in err
    Path(name).unlink()
    caption("library", "-o", name)
    assert "a.wav" in Path(name).read_text() and "d.wav" not in Path(name).read_text()


def test_the_output_stays_when_a_shell_pattern_no_longer_matches_the_drive(caption):
    assert caption(*Path("library").rglob("*.wav"), "-o", "out.csv")[0] == 0
    whole = Path("out.csv").read_bytes()
    unmount()
    status, err = caption(*Path("library").rglob("*.wav"), "-o", "out.csv")
    assert (status, Path("out.csv").read_bytes()) == (1, whole) and "library/drive'" in err


def test_the_output_stays_on_a_computer_that_has_no_note_of_it(caption):
    Path("library/always empty").mkdir()
    assert caption("library", "-o", "out.csv")[0] == 0
    shutil.rmtree(written_folder())
    assert caption("library", "-o", "out.csv", "--force")[0] == 0
    whole = Path("out.csv").read_bytes()
    shutil.rmtree(written_folder())
    unmount()
    status, err = caption("library", "-o", "out.csv", "--force")
    assert (status, Path("out.csv").read_bytes()) == (1, whole) and "library/drive'" in err


def test_deleted_moved_and_left_out_recordings_do_not_hold_up_an_update(caption):
    assert caption("library", "-o", "out.csv")[0] == 0
    Path("library/near/b.wav").unlink()
    DRIVE.rename("library/renamed")
    status, err = caption("library", "-o", "out.csv")
    assert status == 0 and "no longer there" in err and "b.wav" in err and "d.wav" not in err
    assert "renamed/deep/e.wav" in Path("out.csv").read_text()
    assert caption("library/near", "-o", "out.csv") == (0, "")
    Path("library/near/c.wav").unlink()
    write_sound(Path("library/near/today.wav"), noise(0.3))
    assert caption("library/near", "-o", "out.csv")[0] == 0
    assert "today.wav" in Path("out.csv").read_text()
