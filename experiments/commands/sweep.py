"""`divcap sweep`: run a W&B sweep definition locally."""

from divcap.errors import DivcapError
from divcap.files.outputs import FORCE_HELP
from experiments.commands.options import add_jobs_option, experiment_parser, parse_with_overrides


def main(arguments: list[str]) -> int:
    parser = experiment_parser(
        "sweep",
        "Run a grid with no W&B account, and rank its trials on validation. Run it again to resume.",
    )
    parser.add_argument(
        "--sweep",
        default="sigma_lambda",
        metavar="NAME",
        help="sigma_lambda (the default), ablations, or a YAML file",
    )
    parser.add_argument("--force", action="store_true", help=FORCE_HELP)
    add_jobs_option(parser)
    options, settings = parse_with_overrides(parser, arguments)

    # These imports take seconds, which `--help` should not.
    from experiments.report.summary import score_table
    from experiments.report.tables import plain_table
    from experiments.seeds import group_by_seed
    from experiments.sweeps.definition import find_sweep, read_sweep
    from experiments.sweeps.jobs import RunCommand, raise_failures
    from experiments.sweeps.local import run_sweep
    from experiments.sweeps.ranking import describe_ranking, rank
    from experiments.sweeps.table import ranked_runs, write_sweep_table

    sweep = read_sweep(find_sweep(options.sweep))
    base = RunCommand(options.experiment, options.out, options.data_root, tuple(settings))
    outcome = run_sweep(sweep, base, options.jobs)
    ranking = rank(outcome.trials, sweep.metric)

    runs = ranked_runs(outcome, ranking)
    systems = group_by_seed(list(runs.values()))
    has_several_seeds = any(len(system.runs) > 1 for system in systems)
    print(plain_table(systems) if has_several_seeds else score_table(runs))
    if not ranking.is_mistake:
        print(f"\n{describe_ranking(ranking, outcome.trials)}")
    if runs:
        write_sweep_table(sweep, outcome, ranking, force=options.force)
    raise_failures(outcome.failures)
    if ranking.is_mistake:
        raise DivcapError(f"{sweep.path}: cannot rank: {ranking.obstacle}. The trials are kept")
    return 0
