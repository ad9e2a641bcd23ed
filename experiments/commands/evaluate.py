"""`divcap evaluate`: test trained runs and print one table."""

import argparse
from pathlib import Path

from divcap.files.outputs import FORCE_HELP, Output
from divcap.messages import is_first_process
from experiments.commands.options import parse_with_overrides
from experiments.commands.table_options import add_table_options, table_layout


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap evaluate",
        description="Test every model in run or sweep folders, and print one table over their seeds.",
        epilog="Settings such as --diversity=0.5, --data.test_split=validation or --data.table=OTHER.csv "
        "can follow. Those that change the result get a folder of their own, under evaluations/.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "runs",
        nargs="*",
        type=Path,
        default=[Path("runs/clotho")],
        metavar="RUN",
        help="run folders (default: runs/clotho)",
    )
    add("--data-root", type=Path, metavar="DIR", help="where the data is, if it has moved")
    add("--decoding", action="append", metavar="YAML", help="such as '{method: sample}'; may be repeated")
    add(
        "-o",
        "--out",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also write the table as .csv, .json, .md or .tex; may be repeated",
    )
    add("--force", action="store_true", help=FORCE_HELP)
    add("--full", action="store_true", help="add METEOR, SPICE, SPIDEr and sentence similarity")
    add_table_options(parser)
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options, settings = parse_with_overrides(parser, arguments)
    if options.force and not options.out:
        parser.error("--force needs -o FILE")

    # These imports take seconds, which `--help` should not.
    from divcap.metrics.saving import check_table_name
    from experiments.config.files import literal_path
    from experiments.config.overrides import parse_overrides
    from experiments.evaluation import evaluate, trained_runs
    from experiments.report.summary import compare_runs
    from experiments.report.table_forms import terminal_text, write_tables
    from experiments.runs import open_run

    layout = table_layout(options)
    outputs = [Output(path, "evaluate", options.force) for path in options.out]
    for output in outputs:
        check_table_name(output.path)
        output.check()

    overrides = [*parse_overrides(settings), ("predictions.full_metrics", options.full)]
    if options.data_root:
        overrides.append(("data.root", literal_path(options.data_root)))
    variants = [overrides]
    if options.decoding:
        variants = [overrides + parse_overrides([f"--model.decoding={each}"]) for each in options.decoding]
    trained = [run for folder in options.runs for run in trained_runs(folder)]
    tested = evaluate(trained, variants)

    if is_first_process():
        tables = compare_runs([open_run(folder) for folder in tested], layout, overrides)
        print(terminal_text(tables))
        for output in outputs:
            with output.drafting() as draft:
                write_tables(tables, draft)
    return 0
