import sys

from divcap.bars import progress_bar


def test_a_log_gets_whole_lines_and_no_redraws(capsys):
    for _ in progress_bar(range(2), "Reading", log_seconds=0):
        assert list(progress_bar("ab", "Inside", log_seconds=0)) == ["a", "b"]
    log = capsys.readouterr().err
    assert "\r" not in log and "\x1b" not in log
    assert all(line.startswith(("Reading: ", "Inside: ")) for line in log.splitlines())
    assert "Reading: 100%|##########| 2/2" in log


def test_short_work_leaves_nothing_in_a_log(capsys):
    assert list(progress_bar(range(3), "Reading", delay=0)) == [0, 1, 2]
    assert capsys.readouterr().err == ""


def test_a_terminal_gets_a_bar(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    list(progress_bar(range(3), "Reading"))
    assert capsys.readouterr().err.startswith("\rReading:   0%|")
