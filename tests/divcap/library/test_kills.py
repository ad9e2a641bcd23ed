"""Killed at any line, an update or a correction loses no edit, and the next update finishes its work."""

import os
import signal
import sys

import pytest

from divcap import Library
from tests.support.catalogs import write_take

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]

_FILES_THAT_WRITE = ("updating.py", "table.py", "index.py", "atomic.py", "library.py")
_MOMENTS = int(os.environ.get("DIVCAP_TEST_KILLS", "15"))


def on_each_new_line(work, act):
    """Run `work`, and call `act` with the count of lines so far at each line that is new."""
    seen = set()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(_FILES_THAT_WRITE):
            return None
        line = (frame.f_code, frame.f_lineno)
        if event == "line" and line not in seen:
            seen.add(line)
            act(len(seen))
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(previous)
    return len(seen)


def kill_at(moment, work):
    def kill(count):
        if count == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    child = os.fork()
    if child == 0:
        try:
            on_each_new_line(work, kill)
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


@pytest.mark.parametrize("kind", ["update", "correction"])
def test_a_kill_leaves_the_old_table_or_the_new_one(tones, tmp_path, kind):
    tones.edit("c1.wav", caption="a fridge hums")
    write_take(tones.sounds / "new.wav", "c", 9)
    (tones.sounds / "a0.wav").rename(tones.sounds / "rex.wav")
    old_table, old_index = tones.catalog.read_bytes(), tones.index.read_bytes()

    def work():
        if kind == "update":
            tones.update()
        else:
            Library(tones.catalog).correct("b0.wav", "hail", shown="rain falls")

    def restore():
        tones.catalog.write_bytes(old_table)
        tones.index.write_bytes(old_index)

    tones.update()
    after_next_update = {old_table: tones.catalog.read_bytes()}
    restore()
    lines = on_each_new_line(work, lambda _: None)
    new_table = tones.catalog.read_bytes()
    tones.update()
    after_next_update[new_table] = tones.catalog.read_bytes()
    tidy_folder = set(tmp_path.iterdir())

    left = set()
    for moment in range(lines, 0, -max(1, lines // _MOMENTS)):
        restore()
        kill_at(moment, work)
        table = tones.catalog.read_bytes()
        left.add(table)
        tones.update()
        assert tones.catalog.read_bytes() == after_next_update[table]
        assert set(tmp_path.iterdir()) <= tidy_folder
    assert left == {old_table, new_table}
