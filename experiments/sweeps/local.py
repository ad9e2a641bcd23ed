"""Runs a W&B sweep definition on this machine, with no account."""

from dataclasses import dataclass, replace
from pathlib import Path

from divcap.errors import DivcapError
from divcap.tables.predictions import write_csv
from experiments.config.files import PRETRAINING
from experiments.config.overrides import SHORTHANDS
from experiments.config.settings import changed_settings
from experiments.running.planning import variant_root
from experiments.runs import Run, open_run, require_unused
from experiments.sweeps.definition import grid, read_metric, read_parameters
from experiments.sweeps.jobs import Job, RunCommand, run_jobs
from experiments.sweeps.ranking import Ranking, Trial, rank

SWEEPS = Path(__file__).parent
_OF_LATER_STAGES = ("gan", "recipe", *SHORTHANDS)


@dataclass(frozen=True)
class Outcome:
    trials: dict[str, Trial]
    """Those that finished."""
    ranking: Ranking
    runs: dict[str, Run]
    """The trials from the best to the worst, and then the MLE models that they began as."""
    failures: dict[str, str]


def find_sweep(name: str) -> Path:
    known = sorted(path.stem for path in SWEEPS.glob("*.yaml"))
    if name not in known and not name.lower().endswith((".yaml", ".yml")):
        raise DivcapError(f"there is no sweep {name!r}; choose from {', '.join(known)}, or name a YAML file")
    return SWEEPS / f"{name}.yaml" if name in known else Path(name)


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


def _by_name(arguments: list[str]) -> dict[str, str]:
    return dict(each[2:].partition("=")[::2] for each in arguments)


def _write_csv(path: Path, parameters: list[str], rows: dict[str, Trial], outcome: Outcome) -> None:
    ranking, table = outcome.ranking, []
    keys = list(dict.fromkeys(key for run in outcome.runs.values() for key in run.scores_and_gain))
    for name, run in outcome.runs.items():
        settings = [rows[name].parameters.get(key) for key in parameters]
        standing = [ranking.ranks.get(name), ranking.values.get(name)]
        table.append([name, *settings, *standing, *map(run.scores_and_gain.get, keys)])
    write_csv(path, ["trial", *parameters, "rank", ranking.metric.name, *keys], table)


def run_sweep(path: Path, base: RunCommand, parallel: int) -> Outcome:
    """A trial that is finished only checks its settings."""
    parameters, metric = list(read_parameters(path)), read_metric(path)
    root, jobs, failures = base.plan().root, dict[str, Job](), {}
    trials, baselines = dict[str, Trial](), dict[str, Trial]()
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
        jobs.setdefault(name, Job(name, trial.arguments("--trial"), after=first))
        seed = f"--seed={plan.configs['mle']['seed_everything']}"
        early = [seed, *pretraining.settings[len(base.settings) :]]
        baselines.setdefault(prefix, Trial(plan.root / "mle", _by_name(early)))
        trials.setdefault(name, Trial(plan.folder, _by_name(point)))
    require_unused(root, "sweep-*.csv")
    failures |= run_jobs(list(jobs.values()), root / "logs", parallel)
    if "pretrain" in failures:
        raise DivcapError(f"pretraining failed: {failures['pretrain']}")
    trials = {name: each for name, each in trials.items() if name not in failures}
    pretrained = [prefix for prefix in baselines if f"{prefix}pretrain" not in failures]
    rows = trials | {f"{prefix}mle": baselines[prefix] for prefix in pretrained}
    ranking = rank(trials, metric)
    runs = {name: open_run(rows[name].folder) for name in {**ranking.ranks, **rows}}
    outcome = Outcome(trials, ranking, runs, failures)
    _write_csv(root / f"sweep-{path.stem}.csv", parameters, rows, outcome)
    return outcome
