"""`python -m divcap` in a process forked from one that has imported Lightning, which takes ten seconds."""

import atexit
import gc
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(["lightning.pytorch.cli", "torchaudio"])


def _run(arguments, environment, output):
    gc.freeze()  # Collecting would copy every page of the imports.
    os.setpgid(0, 0)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    sys.path[:0] = environment["PYTHONPATH"].split(os.pathsep)
    sys.argv = ["divcap", *arguments]
    try:
        runpy.run_module("divcap", run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()


class ForkedCommand:
    """As much of `subprocess.Popen` as the tests use."""

    def __init__(self, arguments, environment):
        self._output = tempfile.NamedTemporaryFile()  # noqa: SIM115 (it lasts as long as this object)
        self._process = _SERVER.Process(target=_run, args=(arguments, environment, self._output.name))
        self._process.start()
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    returncode = property(poll)

    def communicate(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("divcap", timeout)
        return Path(self._output.name).read_text(encoding="utf-8"), None
