"""The study's systems, and the jobs that make them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from divcap.metrics.external.full import unavailable_metrics
from experiments.config.settings import changed_settings
from experiments.evaluation import evaluation_folder
from experiments.runs import CONTROL
from experiments.sweeps.jobs import Job, RunCommand

SIGMA = 2.0
"""Of every adversarial row that does not vary it."""
LAMBDAS = (1.0, 0.7, 0.5, 0.3, 0.0)
SIGMAS = (0.5, 1.0, 1.5, 2.0, 3.0)
DIVERSITIES = (0.2, 0.5)
CONTROLS: dict[str, dict[str, dict[str, Any]]] = {
    "untrained noise": {
        f"σ={value:g}": {"method": "noise", "sigma": value} for value in (1.0, 2.0, 3.0, 4.0)
    },
    "temperature": {
        f"T={value:g}": {"method": "sample", "temperature": value} for value in (0.2, 0.3, 0.4, 0.5, 0.7)
    },
    "top-k": {
        f"k={value}": {"method": "sample", "temperature": 1.0, "top_k": value} for value in (1, 2, 3, 10)
    },
    "nucleus": {
        f"p={value:g}": {"method": "sample", "temperature": 1.0, "top_p": value}
        for value in (0.1, 0.2, 0.3, 0.5)
    },
    "diverse beams": {
        f"penalty {value:g}": {"method": "diverse_beam", "beam_penalty": value}
        for value in (0.1, 0.3, 1.0, 3.0)
    },
}
"""Ways to get diversity from the MLE model with no more training."""


@dataclass
class System:
    group: str
    label: str
    folders: list[Path] = field(default_factory=list)
    """One for each seed."""
    export: str = ""
    """A headline system's predictions are copied out under this name."""


class Study:
    """Headline systems run with every seed, and the other rows with the first."""

    def __init__(self, base: RunCommand, folder: Path, seeds: Sequence[int]) -> None:
        self.jobs: list[Job] = []
        self.systems: dict[tuple[str, str], System] = {}
        self._full = () if unavailable_metrics(["spider"]) else ("--predictions.full_metrics=true",)
        self._device_settings = [
            each for each in base.settings if each.startswith(("--trainer.devices", "--wandb."))
        ]
        commands = [
            RunCommand(
                base.experiment,
                folder / f"seed{seed}",
                base.data_root,
                ("--data.merge_splits=true", *self._full, *base.settings, f"--seed={seed}"),
            )
            for seed in seeds
        ]
        for command in commands:
            self._add_headlines(command)
        self._add_variants(commands[0])

    def _add_job(self, name: str, arguments: tuple[str, ...], after: str | None = None) -> None:
        if all(job.name != name for job in self.jobs):
            self.jobs.append(Job(name, arguments, after))

    def _list(self, group: str, label: str, folder: Path, export: str = "") -> None:
        system = self.systems.setdefault((group, label), System(group, label, export=export))
        system.folders.append(folder)

    def _train(self, command: RunCommand, *settings: str) -> Path:
        trial = command.with_settings(*settings)
        plan = trial.plan(trial=True)
        name = f"{plan.root.name}-{plan.folder.name}"
        self._add_job(name, trial.arguments("--trial"), after=plan.root.name)
        return plan.folder

    def _decode(self, folder: Path, after: str, job: str, decodings: Sequence[dict[str, Any]]) -> list[Path]:
        flags = [f"--decoding={json.dumps(decoding)}" for decoding in decodings]
        self._add_job(
            job,
            ("evaluate", str(folder), *flags, *["--full"] * bool(self._full), *self._device_settings),
            after,
        )
        return [
            evaluation_folder(folder, changed_settings({}, {"model": {"decoding": each}}))
            for each in decodings
        ]

    def _add_headlines(self, command: RunCommand) -> None:
        root = command.plan().root
        self._add_job(root.name, command.arguments("--pretrain-only"))
        self._list("MLE", "MLE", root / "mle", "mle")
        cgan = self._train(command, f"--sigma={SIGMA}", "--lambda=1.0")
        self._list("MLE", "MLE, decoded as the C-GAN", cgan / CONTROL)
        self._list("λ", "λ=1", cgan, "cgan")
        self._list("past the paper", "trained modes", self._train(command, "--recipe=modes"), "trained")
        self._list("past the paper", "best selection", self._train(command, "--recipe=best"), "best")

    def _add_variants(self, command: RunCommand) -> None:
        sigma, root = f"--sigma={SIGMA}", command.plan().root
        controls = [
            (group, label, decoding)
            for group, points in CONTROLS.items()
            for label, decoding in points.items()
        ]
        folders = self._decode(
            root / "mle", root.name, f"{root.name}-controls", [each[2] for each in controls]
        )
        for (group, label, _), folder in zip(controls, folders, strict=True):
            self._list(group, label, folder)
        for value in LAMBDAS[1:]:
            self._list("λ", f"λ={value:g}", self._train(command, sigma, f"--lambda={value}"))
        for label in ("naturalness only", "semantic only"):
            self._list(
                "one reward", label, self._train(command, sigma, f"--recipe={label.replace(' ', '_')}")
            )
        self._list("one reward", "CIDEr only", self._train(command, sigma, "--lambda=0.0"))
        for value in SIGMAS:
            self._list("σ", f"σ={value:g}", self._train(command, f"--sigma={value}", "--lambda=1.0"))
        dials = [{"method": "select", "diversity": value} for value in DIVERSITIES]
        for dial, folder in zip(
            dials, self._decode(root / "mle", root.name, f"{root.name}-selection", dials), strict=True
        ):
            self._list("selection from MLE", f"diversity {dial['diversity']:g}", folder)
