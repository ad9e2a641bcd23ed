import os

import pytest

from divcap.errors import DivcapError
from divcap.files.outputs import Output

PAGE = "<title>divcap report</title>" + "<p>A row</p>\n" * 10_000


@pytest.fixture
def output(tmp_path):
    written = Output(tmp_path / "page.html", "report")
    written.write_text(PAGE)
    return written


@pytest.mark.parametrize(
    "edited",
    [PAGE + "\n", PAGE[:-1], PAGE[:-6] + "x</p>\n", PAGE.replace("\n", "\r\n"), "\ufeff" + PAGE],
    ids=["longer", "shorter", "same length", "line ends", "byte order mark"],
)
def test_any_edit_is_noticed_even_if_the_time_is_kept(output, edited):
    before = output.path.stat()
    output.path.write_bytes(edited.encode())
    os.utime(output.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(DivcapError, match=r"page.html: not replaced.*--force"):
        output.write_text("new")
    assert output.path.read_bytes() == edited.encode()
    Output(output.path, "report", force=True).write_text("new")
    assert output.path.read_text() == "new"


def test_an_edit_made_while_the_new_file_is_written_is_kept(output):
    with pytest.raises(DivcapError, match="not replaced"), output.drafting() as draft:
        draft.write_text("new")
        output.path.write_text("mine")
    assert [path.read_text() for path in output.path.parent.iterdir()] == ["mine"]


def test_an_unedited_output_is_replaced_wherever_it_moved_but_only_by_its_command(output):
    moved = output.path.rename(output.path.with_name("moved.html"))
    with pytest.raises(DivcapError, match="`divcap sweep` has no record"):
        Output(moved, "sweep").write_text("a table")
    Output(moved, "report").write_text("new")
    assert moved.read_text() == "new"
