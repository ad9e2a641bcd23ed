"""Runs a sweep on this machine, with no account."""

from dataclasses import dataclass, replace
from pathlib import Path

from divcap.errors import DivcapError
from experiments.config.files import PRETRAINING
from experiments.config.overrides import SHORTHANDS
from experiments.config.settings import Settings, changed_settings, changed_sources
from experiments.records import find_record, write_record
from experiments.running.planning import Place, trial_settings, variant_place
from experiments.runs import require_unused
from experiments.sweeps.definition import GridPoint, Sweep
from experiments.sweeps.jobs import Job, RunCommand, run_jobs
from experiments.sweeps.ranking import Trial

_OF_LATER_STAGES = ("gan", "recipe", *SHORTHANDS)
_PRETRAIN = "pretrain"


@dataclass(frozen=True)
class SweepPlan:
    """Each dictionary's keys are the names that the sweep's logs and table use."""

    root: Path
    jobs: dict[str, Job]
    trials: dict[str, Trial]
    baselines: dict[str, Trial]
    """The MLE model of each pretraining, under the name of the job that trains it."""
    failures: dict[str, str]
    """The points whose settings are at fault, with the cause."""


@dataclass(frozen=True)
class Outcome:
    root: Path
    trials: dict[str, Trial]
    """Those that finished, in the grid's order."""
    baselines: dict[str, Trial]
    """The MLE models that they began as."""
    failures: dict[str, str]


@dataclass(frozen=True)
class _PointSettings:
    """What sets a point apart from the sweep's base command. Its folders follow from this."""

    pretraining: Settings
    trial: Settings


def run_sweep(sweep: Sweep, base: RunCommand, parallel: int) -> Outcome:
    """Start a job for every trial. The job of one that is already finished only checks its settings."""
    plan = plan_sweep(sweep, base)
    failures = plan.failures | run_jobs(list(plan.jobs.values()), plan.root / "logs", parallel)
    if _PRETRAIN in failures:
        raise DivcapError(f"pretraining failed: {failures[_PRETRAIN]}")
    trials = {name: trial for name, trial in plan.trials.items() if name not in failures}
    baselines = {
        job.removesuffix(_PRETRAIN) + "mle": baseline
        for job, baseline in plan.baselines.items()
        if job not in failures
    }
    return Outcome(plan.root, trials, baselines, failures)


def plan_sweep(sweep: Sweep, base: RunCommand) -> SweepPlan:
    """Give every point a folder of its own, and write its record there so that no other point takes it."""
    base = replace(base, settings=(*sweep.base_arguments, *base.settings))
    plan = SweepPlan(base.plan().root, {}, {}, {}, {})
    identified: list[tuple[GridPoint, _PointSettings]] = []
    for point in sweep.points:
        try:
            identity = _identify(base, [*sweep.fixed_arguments, *point.arguments])
        except DivcapError as error:
            plan.failures[" ".join(point.arguments)] = str(error)
            continue
        _refuse_twins(sweep, point, identity, identified)
        identified.append((point, identity))

    require_unused(plan.root, "sweep-*.csv")
    for point, identity in identified:
        try:
            _add_trial(plan, base, point, [*sweep.fixed_arguments, *point.arguments], identity)
        except DivcapError as error:
            plan.failures[" ".join(point.arguments)] = str(error)
    return plan


def _identify(base: RunCommand, arguments: list[str]) -> _PointSettings:
    usual = base.layers()
    layered = base.with_settings(*arguments).layers()
    pretraining: Settings = {}
    for stage in PRETRAINING:
        changes = changed_settings(usual.configs[stage], layered.configs[stage])
        changes |= changed_sources(usual.configs[stage], layered.configs[stage])
        if "seed_everything" in changes:
            pretraining["seed"] = changes.pop("seed_everything")
        pretraining |= {f"{stage}.{key}": value for key, value in changes.items()}
    return _PointSettings(pretraining, trial_settings(layered))


def _refuse_twins(
    sweep: Sweep, point: GridPoint, identity: _PointSettings, earlier: list[tuple[GridPoint, _PointSettings]]
) -> None:
    for other, others_identity in earlier:
        if identity == others_identity:
            raise DivcapError(
                f"{sweep.path}: two of its points would be one trial, because nothing that decides a "
                f"trial's result differs between them:\n  {' '.join(other.arguments)}\n"
                f"  {' '.join(point.arguments)}\nRemove one. Two recipes must have different file names"
            )


def _add_trial(
    plan: SweepPlan, base: RunCommand, point: GridPoint, arguments: list[str], identity: _PointSettings
) -> None:
    pretraining = base
    trial = base.with_settings(*arguments)
    seed = trial.layers().configs["mle"]["seed_everything"]
    early_arguments: list[str] = []
    if identity.pretraining:
        variant = variant_place(plan.root, identity.pretraining, seed)
        _claim(variant)
        early_arguments = [argument for argument in arguments if _reaches_pretraining(argument)]
        pretraining = replace(base, out=variant.folder).with_settings(*early_arguments)
        trial = replace(trial, out=variant.folder)
    trial_plan = trial.plan(trial=True)
    _claim(trial_plan.result)

    prefix = "" if trial_plan.root == plan.root else f"{trial_plan.root.name}-"
    first_job = prefix + _PRETRAIN
    name = prefix + trial_plan.folder.name
    plan.jobs.setdefault(first_job, Job(first_job, pretraining.arguments("--pretrain-only")))
    plan.jobs[name] = Job(name, trial.arguments("--trial"), after=first_job)
    plan.trials[name] = Trial(trial_plan.folder, point.texts, seed, point.row)
    shared = {key: text for key, text in point.texts.items() if f"--{key}={text}" in early_arguments}
    plan.baselines.setdefault(first_job, Trial(trial_plan.root / "mle", {"seed": str(seed)} | shared, seed))


def _reaches_pretraining(argument: str) -> bool:
    key = argument.removeprefix("--").partition("=")[0]
    return key.partition(".")[0] not in _OF_LATER_STAGES


def _claim(place: Place) -> None:
    """Write the folder's record now, so that a later point with the same folder name is given another."""
    stored = find_record(place.folder)
    if stored is None or stored.settings is None:
        write_record(place.folder, place.record)
