"""Runs divcap commands side by side. One that fails does not stop the rest."""

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from callbacks.signals import handling
from divcap.errors import DivcapError, Stopped
from divcap.messages import tell
from experiments.config.files import CONF
from experiments.config.overrides import parse_overrides
from experiments.running.planning import Plan, make_plan


@dataclass(frozen=True)
class Job:
    name: str
    arguments: tuple[str, ...]
    """What follows `divcap`."""
    after: str | None = None
    """An earlier job in the list, which must succeed first."""


@dataclass(frozen=True)
class RunCommand:
    """A `divcap run`, as arguments and as the plan that they lead to."""

    experiment: str
    out: Path | None = None
    data_root: str | None = None
    settings: tuple[str, ...] = ()

    def with_settings(self, *settings: str) -> "RunCommand":
        return replace(self, settings=self.settings + settings)

    def plan(self, *, trial: bool = False) -> Plan:
        return make_plan(self.experiment, parse_overrides(self.settings), out=self.out, trial=trial)

    def arguments(self, *flags: str) -> tuple[str, ...]:
        places = {"--out": self.out, "--data-root": self.data_root}
        given = [f"{flag}={place}" for flag, place in places.items() if place]
        return ("run", self.experiment, *given, *flags, *self.settings)


def _start(job: Job, log: Path, parallel: int) -> subprocess.Popen[bytes]:
    threads = {"OMP_NUM_THREADS": str(max(1, (os.cpu_count() or 1) // parallel))} if parallel > 1 else {}
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(CONF.parent)]))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as output:
        print(f"$ divcap {shlex.join(job.arguments)}", file=output, flush=True)
        # -P keeps a `callbacks.py` or `divcap/` in the user's folder from being imported.
        command = [sys.executable, "-P", "-m", "divcap", *job.arguments]
        environment = {**threads, **os.environ, "PYTHONPATH": path}
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )


def _cause(log: Path) -> str:
    text = log.read_text(encoding="utf-8", errors="replace").rpartition("$ divcap ")[2].strip()
    message = text.rpartition("\ndivcap: ")
    return f"{message[2] if message[1] else text.splitlines()[-1]} (see {log})"


def run_jobs(jobs: Sequence[Job], logs: Path, parallel: int) -> dict[str, str]:
    """Returns the cause of each failure. A signal is passed on, and the jobs get the time to save."""
    processes: list[subprocess.Popen[bytes]] = []
    causes: dict[str, Future[str | None]] = {}
    received: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        received.append(number)
        for process in processes:
            process.terminate()

    def run(job: Job) -> str | None:
        if job.after and causes[job.after].result():
            return f"needs {job.after}, which failed"
        if received:
            return None
        tell(f"{job.name}: started")
        processes.append(process := _start(job, log := logs / f"{job.name}.log", parallel))
        if received:  # The signal came as it started.
            process.terminate()
        cause = _cause(log) if process.wait() else None
        tell(f"{job.name}: {'stopped' if received else f'FAILED: {cause}' if cause else 'done'}")
        return cause

    with (
        handling(signal.SIGINT, pass_on),
        handling(signal.SIGTERM, pass_on),
        ThreadPoolExecutor(parallel) as pool,
    ):
        for job in sorted(jobs, key=lambda job: job.after is not None):
            causes[job.name] = pool.submit(run, job)
    if received:
        raise Stopped("stopped. Run the same command to continue", received[0])
    return {name: cause for name, future in causes.items() if (cause := future.result())}


def raise_failures(failures: dict[str, str]) -> None:
    if failures:
        listed = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
        raise DivcapError(f"{len(failures)} failed, and the rest are kept:{listed}")
