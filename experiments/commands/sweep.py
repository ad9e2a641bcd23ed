"""`divcap sweep`: run a W&B sweep definition locally."""

from divcap.errors import DivcapError
from divcap.files.outputs import FORCE_HELP
from experiments.commands.options import add_jobs_option, experiment_parser, parse_with_overrides
from experiments.commands.table_options import add_table_options, table_layout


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
    add_table_options(parser)
    options, settings = parse_with_overrides(parser, arguments)

    # These imports take seconds, which `--help` should not.
    from experiments.config.overrides import parse_overrides
    from experiments.report.summary import compare_runs
    from experiments.report.table_forms import terminal_text
    from experiments.sweeps.definition import find_sweep, read_sweep
    from experiments.sweeps.jobs import RunCommand, raise_failures
    from experiments.sweeps.local import run_sweep
    from experiments.sweeps.ranking import describe_ranking, rank
    from experiments.sweeps.table import ranked_runs, write_sweep_table

    layout = table_layout(options)
    sweep = read_sweep(find_sweep(options.sweep))
    base = RunCommand(options.experiment, options.out, options.data_root, tuple(settings))
    outcome = run_sweep(sweep, base, options.jobs)
    ranking = rank(outcome.trials, sweep.metric)

    runs = ranked_runs(outcome, ranking)
    if runs:
        overrides = [("data.root", options.data_root), *parse_overrides(settings)]
        print(terminal_text(compare_runs(list(runs.values()), layout, overrides)))
    if not ranking.is_mistake:
        print(f"\n{describe_ranking(ranking, outcome.trials)}")
    if runs:
        write_sweep_table(sweep, outcome, ranking, force=options.force)
    raise_failures(outcome.failures)
    if ranking.is_mistake:
        raise DivcapError(f"{sweep.path}: cannot rank: {ranking.obstacle}. The trials are kept")
    return 0
