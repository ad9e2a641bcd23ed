"""Runs divcap commands side by side. One that fails does not stop the rest."""

import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from callbacks.collapse_record import Collapsed
from callbacks.signals import handling
from divcap.errors import DivcapError, Stopped
from divcap.messages import tell
from experiments.config.files import CONF
from experiments.config.layers import Layered, merge_layers
from experiments.config.overrides import parse_overrides
from experiments.running.planning import Plan, make_plan

_PROGRESS = re.compile(r"\w+ epoch \d+")
"""The lines of a job's log that the sweep shows as they are written."""
_SECONDS_BETWEEN_LOOKS = 0.5


@dataclass(frozen=True)
class Job:
    name: str
    arguments: tuple[str, ...]
    """What follows `divcap`."""
    after: str | None = None
    """Another job, which must succeed first."""


@dataclass(frozen=True)
class RunCommand:
    """A `divcap run`, as arguments and as the plan that they lead to."""

    experiment: str
    out: Path | None = None
    data_root: str | None = None
    settings: tuple[str, ...] = ()

    def with_settings(self, *settings: str) -> "RunCommand":
        return replace(self, settings=self.settings + settings)

    def layers(self) -> Layered:
        return merge_layers(self.experiment, parse_overrides(self.settings))

    def plan(self, *, trial: bool = False) -> Plan:
        return make_plan(self.experiment, parse_overrides(self.settings), out=self.out, trial=trial)

    def arguments(self, *flags: str) -> tuple[str, ...]:
        places = {"--out": self.out, "--data-root": self.data_root}
        given = [f"{flag}={place}" for flag, place in places.items() if place]
        return ("run", self.experiment, *given, *flags, *self.settings)


def run_jobs(jobs: Sequence[Job], logs: Path, parallel: int) -> dict[str, str]:
    """Returns the cause of each failure. A signal is passed on, and the jobs get the time to save."""
    processes: list[subprocess.Popen[bytes]] = []
    outcomes: dict[str, Future[str | None]] = {}
    signals: list[int] = []

    def pass_on(number: int, frame: object) -> None:
        signals.append(number)
        for process in processes:
            process.terminate()

    def run(job: Job) -> str | None:
        """The cause of its failure, if it fails."""
        if job.after and outcomes[job.after].result():
            return f"needs {job.after}, which failed"
        if signals:
            return None
        tell(f"{job.name}: started")
        log = logs / f"{job.name}.log"
        earlier_bytes = log.stat().st_size if log.exists() else 0
        process = _start(job, log, parallel)
        processes.append(process)
        if signals:  # The signal came as it started.
            process.terminate()
        _show_progress(job, process, log, earlier_bytes)

        # A trial that collapsed has been scored all the same, and keeps its row.
        collapsed = process.returncode == Collapsed.exit_status
        cause = _cause(log) if process.returncode and not collapsed else None
        if signals:
            tell(f"{job.name}: stopped")
        elif cause:
            tell(f"{job.name}: FAILED: {cause}")
        else:
            tell(f"{job.name}: done, but it collapsed" if collapsed else f"{job.name}: done")
        return cause

    with (
        handling(signal.SIGINT, pass_on),
        handling(signal.SIGTERM, pass_on),
        ThreadPoolExecutor(parallel) as pool,
    ):
        # Jobs that others wait for go first, or the waiting ones could hold every worker.
        for job in sorted(jobs, key=lambda job: job.after is not None):
            outcomes[job.name] = pool.submit(run, job)
    if signals:
        raise Stopped("stopped. Run the same command to continue", signals[0])
    causes = {name: outcome.result() for name, outcome in outcomes.items()}
    return {name: cause for name, cause in causes.items() if cause}


def raise_failures(failures: dict[str, str]) -> None:
    if failures:
        listed = "".join(f"\n  {name}: {cause}" for name, cause in failures.items())
        raise DivcapError(f"{len(failures)} failed, and the rest are kept:{listed}")


def _start(job: Job, log: Path, parallel: int) -> subprocess.Popen[bytes]:
    environment = dict(os.environ)
    if parallel > 1:
        environment.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // parallel)))
    search_path = [environment["PYTHONPATH"]] if environment.get("PYTHONPATH") else []
    environment["PYTHONPATH"] = os.pathsep.join([*search_path, str(CONF.parent)])
    # -P keeps a `callbacks.py` or `divcap/` in the user's folder from being imported, and -u lets the
    # progress be read as it is written.
    command = [sys.executable, "-P", "-u", "-m", "divcap", *job.arguments]

    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8") as output:
        print(f"$ divcap {shlex.join(job.arguments)}", file=output, flush=True)
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment
        )


def _show_progress(job: Job, process: subprocess.Popen[bytes], log: Path, earlier_bytes: int) -> None:
    """Until the job ends. It writes to a file and not to a pipe, so it outlives a sweep that is killed."""
    with log.open("rb") as file:
        file.seek(earlier_bytes)
        unfinished = b""
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_BETWEEN_LOOKS)
            *lines, unfinished = (unfinished + file.read()).split(b"\n")
            for line in lines:
                text = line.decode(errors="replace").strip()
                if _PROGRESS.match(text):
                    tell(f"{job.name}: {text}")


def _cause(log: Path) -> str:
    """divcap's own message from the job's last start, or else its last line."""
    output = log.read_text(encoding="utf-8", errors="replace").rpartition("$ divcap ")[2].strip()
    _, has_message, message = output.rpartition("\ndivcap: ")
    return f"{message if has_message else output.splitlines()[-1]} (see {log})"
