"""Runs a W&B sweep definition on this machine, with no account."""

import itertools
import json
from dataclasses import replace
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.predictions import write_csv
from experiments.config.forms import read_yaml
from experiments.config.layers import PRETRAINING
from experiments.config.naming import changed_settings
from experiments.config.shorthands import SHORTHANDS
from experiments.running.jobs import Job, RunCommand, run_jobs
from experiments.running.planning import variant_root
from experiments.runs import Run, open_run, require_unused

SWEEPS = Path(__file__).parents[1] / "sweeps"
_OF_LATER_STAGES = ("gan", "recipe", *SHORTHANDS)


def find_sweep(name: str) -> Path:
    known = sorted(path.stem for path in SWEEPS.glob("*.yaml"))
    if name not in known and not name.lower().endswith((".yaml", ".yml")):
        raise DivcapError(f"there is no sweep {name!r}; choose from {', '.join(known)}, or name a YAML file")
    return SWEEPS / f"{name}.yaml" if name in known else Path(name)


def grid(path: Path) -> list[list[str]]:
    """Each trial's arguments, as an agent would pass them."""
    definition = read_yaml(path)
    parameters = definition.get("parameters")
    if definition.get("method") != "grid" or not isinstance(parameters, dict) or not parameters:
        raise DivcapError(
            f"{path}: a local sweep needs `method: grid` and `parameters`; other methods need `wandb agent`"
        )
    axes = []
    for key, axis in parameters.items():
        values = (
            axis.get("values", [axis["value"]] if "value" in axis else None)
            if isinstance(axis, dict)
            else None
        )
        if not isinstance(values, list) or not values:
            raise DivcapError(f"{path}: the parameter {key!r} needs `value` or a list of `values`")
        axes.append([f"--{key}={value if isinstance(value, str) else json.dumps(value)}" for value in values])
    command = definition.get("command") or []
    fixed = [str(word) for word in command[command.index("run") + 1 :]] if "run" in command else []
    fixed = [word for word in fixed if word not in ("${args}", "--trial")]
    return [[*fixed, *point] for point in itertools.product(*axes)]


def _with_own_pretraining(base: RunCommand, point: list[str]) -> tuple[RunCommand, RunCommand]:
    """The commands that pretrain for a trial and that run it. Another seed, or any setting of the first three
    stages, needs a folder of its own."""
    usual, trial = base.plan(), base.with_settings(*point)
    configs = trial.plan().configs
    changes = {
        key if key == "seed_everything" else f"{stage}.{key}": value
        for stage in PRETRAINING
        for key, value in changed_settings(usual.configs[stage], configs[stage]).items()
    }
    if not changes:
        return base, trial
    own = replace(trial, out=variant_root(usual.root, changes))
    early = [each for each in point if each[2:].replace("=", ".").partition(".")[0] not in _OF_LATER_STAGES]
    return replace(base, out=own.out).with_settings(*early), own


def run_sweep(path: Path, base: RunCommand, parallel: int) -> tuple[dict[str, Run], dict[str, str]]:
    """Returns the runs and the failures. A trial that is finished only checks its settings."""
    root, jobs, failures = base.plan().root, dict[str, Job](), {}
    rows: dict[str, tuple[str, Path, list[str]]] = {}
    """Each result's job, folder and parameters."""
    for point in grid(path):
        try:
            pretraining, trial = _with_own_pretraining(base, point)
            plan = trial.plan(trial=True)
        except DivcapError as error:
            failures[" ".join(point)] = str(error)
            continue
        prefix = "" if plan.root == root else f"{plan.root.name}-"
        first, name = f"{prefix}pretrain", prefix + plan.folder.name
        jobs.setdefault(first, Job(first, pretraining.arguments("--pretrain-only")))
        jobs.setdefault(name, Job(name, trial.arguments("--trial"), after=(first,)))
        seed = [f"--seed={plan.configs['mle']['seed_everything']}"]
        rows.setdefault(
            f"{prefix}mle", (first, plan.root / "mle", [*seed, *pretraining.settings[len(base.settings) :]])
        )
        rows.setdefault(name, (name, plan.folder, point))
    require_unused(root, "sweep-*.csv")
    failures |= run_jobs(sorted(jobs.values(), key=lambda job: bool(job.after)), root / "logs", parallel)
    if "pretrain" in failures:
        raise DivcapError(f"pretraining failed: {failures['pretrain']}")
    runs = {name: open_run(folder) for name, (job, folder, _) in rows.items() if job not in failures}
    parameters = list(map(str, read_yaml(path)["parameters"]))
    keys = list(dict.fromkeys(key for run in runs.values() for key in run.scores))
    table = []
    for name, run in runs.items():
        values = dict(each[2:].partition("=")[::2] for each in rows[name][2])
        table.append(
            [name, *(values.get(key, "") for key in parameters), *(run.scores.get(key, "") for key in keys)]
        )
    write_csv(root / f"sweep-{path.stem}.csv", ["trial", *parameters, *keys], table)
    return runs, failures
