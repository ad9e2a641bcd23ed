"""`divcap sweep`: run a W&B sweep definition locally."""

from divcap.errors import DivcapError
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
    add_jobs_option(parser)
    options, settings = parse_with_overrides(parser, arguments)
    from experiments.report.summary import score_table
    from experiments.report.tables import plain_table
    from experiments.seeds import group_by_seed
    from experiments.sweeps.jobs import RunCommand, raise_failures
    from experiments.sweeps.local import find_sweep, run_sweep
    from experiments.sweeps.ranking import describe_ranking

    base = RunCommand(options.experiment, options.out, options.data_root, tuple(settings))
    path = find_sweep(options.sweep)
    outcome = run_sweep(path, base, options.jobs)
    systems = group_by_seed(list(outcome.runs.values()))
    print(plain_table(systems) if any(len(each.runs) > 1 for each in systems) else score_table(outcome.runs))
    if not outcome.ranking.is_mistake:
        print(f"\n{describe_ranking(outcome.ranking, outcome.trials)}")
    raise_failures(outcome.failures)
    if outcome.ranking.is_mistake:
        raise DivcapError(f"{path}: cannot rank: {outcome.ranking.obstacle}. The trials are kept")
    return 0
