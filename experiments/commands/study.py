"""`divcap study`: run a sweep, and write its rows as tables, plots and files of captions."""

from pathlib import Path

from divcap.files.outputs import FORCE_HELP
from experiments.commands.options import add_jobs_option, count, experiment_parser, parse_with_overrides


def main(arguments: list[str]) -> int:
    parser = experiment_parser(
        "study",
        "Train the rows of the paper's tables, or of another sweep, and write them up. "
        "Run it again to resume.",
        out_help="the study's folder (default: runs/EXPERIMENT-study)",
    )
    parser.add_argument(
        "--sweep", default="paper", metavar="NAME", help="paper (the default), recipes, or a YAML file"
    )
    parser.add_argument("--seeds", type=count, metavar="N", help="train every row with N seeds, from 0")
    parser.add_argument(
        "--whole-schedule",
        action="store_true",
        help="also score the rows at each of checkpoints.keep_epochs, as tags_full and paper set it",
    )
    parser.add_argument("--force", action="store_true", help=FORCE_HELP)
    add_jobs_option(parser)
    options, settings = parse_with_overrides(parser, arguments)

    # These imports take seconds, which `--help` should not.
    from experiments.runs import require_unused
    from experiments.sweeps.definition import find_sweep, read_sweep
    from experiments.sweeps.jobs import RunCommand, raise_failures
    from experiments.sweeps.local import run_sweep
    from experiments.sweeps.study import StudyFolder, study_rows, write_schedule, write_study

    sweep = read_sweep(find_sweep(options.sweep))
    if options.seeds:
        sweep = sweep.with_seeds(range(options.seeds))
    out = options.out or Path("runs", f"{Path(options.experiment).stem}-study")
    require_unused(out, "*.md", "*.csv", "*.json", "*.png", "*.yaml")
    base = RunCommand(options.experiment, out, options.data_root, tuple(settings))
    outcome = run_sweep(sweep, base, options.jobs)

    if outcome.trials:
        rows = study_rows(outcome)
        folder = StudyFolder(out, options.force)
        print(write_study(folder, rows))
        if options.whole_schedule:
            print(write_schedule(folder, rows))
        print(f"The tables, plots and captions are in {out}")
    raise_failures(outcome.failures)
    return 0
