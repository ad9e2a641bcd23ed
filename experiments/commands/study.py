"""`divcap study`: the paper's tables, with controls."""

from pathlib import Path

from experiments.commands.options import add_jobs_option, experiment_parser, parse_with_overrides


def main(arguments: list[str]) -> int:
    parser = experiment_parser(
        "study",
        "Train and score every system of the study on the merged splits. Run it again to resume.",
        out_help="the study's folder (default: runs/EXPERIMENT-study)",
    )
    parser.add_argument(
        "--seeds",
        type=int,
        choices=range(1, 11),
        default=3,
        metavar="N",
        help="of the headline rows (default: 3)",
    )
    parser.add_argument(
        "--whole-schedule",
        action="store_true",
        help="instead, train λ=1 and each reward alone, and score them by epoch; tags_full and paper suit it",
    )
    add_jobs_option(parser)
    options, settings = parse_with_overrides(parser, arguments)
    from experiments.runs import require_unused
    from experiments.study.plan import Study
    from experiments.study.tables import write_study
    from experiments.sweeps.jobs import RunCommand, raise_failures, run_jobs

    folder = options.out or Path("runs", f"{Path(options.experiment).stem}-study")
    require_unused(folder, "*.md", "*.csv", "*.json", "*.png", "*.yaml")
    if options.whole_schedule:
        from experiments.study.schedule import Schedule, write_schedule

        schedule = Schedule(RunCommand(options.experiment, folder, options.data_root, tuple(settings)))
        raise_failures(run_jobs(schedule.jobs, folder / "logs", options.jobs))
        write_schedule(schedule, folder)
        print((folder / "schedule.md").read_text(encoding="utf-8"))
        return 0
    study = Study(
        RunCommand(options.experiment, None, options.data_root, tuple(settings)), folder, range(options.seeds)
    )
    failures = run_jobs(study.jobs, folder / "logs", options.jobs)
    raise_failures(failures)
    write_study(study, folder)
    print((folder / "study.md").read_text(encoding="utf-8"))
    print(f"The tables and plots are in {folder / 'study.md'}")
    return 0
