"""`divcap report`: one HTML page about finished runs and files of predictions, and its plots as files."""

import argparse
from pathlib import Path

from divcap.files.outputs import FORCE_HELP, Output
from divcap.messages import warn
from experiments.commands.table_options import add_table_options, table_layout

_NEED_REFERENCES = ("audio", "split", "overlap", "reference_name_column", "reference_caption_column")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap report",
        description="Write one self-contained HTML page with the systems' scores, curves and captions.",
    )
    add = parser.add_argument
    add(
        "runs",
        nargs="+",
        type=Path,
        metavar="RUN",
        help="the folder of a run, a trial or a sweep, or any system's file of predictions",
    )
    add("--out", type=Path, metavar="FILE", help="an .html file (default: report.html in the first folder)")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg", "png"], help="of the files in --plots (default: pdf)")
    add("--force", action="store_true", help=FORCE_HELP)
    add("--references", type=Path, metavar="TABLE", help="human captions (default: the runs' test clips)")
    add("--audio", type=Path, metavar="DIR", help="the sounds that TABLE names (default: its folder)")
    add("--split", metavar="NAME", help="use only this split of TABLE")
    add("--overlap", action="store_true", help="score the clips that TABLE and all the systems have")
    add("--name-column", metavar="HEADING", help="the names' column in the files of predictions")
    add("--caption-column", metavar="HEADING", help="the captions' column in the files of predictions")
    add("--reference-name-column", metavar="HEADING", help="the names' column in TABLE")
    add("--reference-caption-column", metavar="HEADING", help="the captions' column in TABLE")
    add_table_options(parser)
    return parser


def _check_options(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    for name in _NEED_REFERENCES:
        if getattr(options, name) and not options.references:
            parser.error(f"--{name.replace('_', '-')} needs --references TABLE")
    has_only_folders = all(path.is_dir() for path in options.runs)
    if has_only_folders and (options.name_column or options.caption_column):
        parser.error("--name-column and --caption-column need a file of predictions")
    if options.out and options.out.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--out must end in .html, and is {options.out}")
    if options.plot_format and not options.plots:
        parser.error("--plot-format needs --plots DIR")
    if options.plots and options.plots.exists() and not options.plots.is_dir():
        parser.error(f"--plots must be a folder, and {options.plots} is not")


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    _check_options(parser, options)
    first_folder = next((path for path in options.runs if path.is_dir()), Path())
    page = Output(options.out or first_folder / "report.html", "report", options.force)
    page.check()

    # These imports take seconds, which `--help` should not.
    from divcap.tables import ColumnChoice
    from experiments.report.figures import save_plots
    from experiments.report.page import render_page, report_parts
    from experiments.report.prediction_files import ReferenceTable
    from experiments.report.sections import read_sections

    layout = table_layout(options)
    references = None
    if options.references:
        reference_columns = ColumnChoice(
            options.reference_name_column, options.reference_caption_column, "--reference-{}-column", warn
        )
        references = ReferenceTable(
            options.references, options.audio, options.split, options.overlap, reference_columns
        )
    columns = ColumnChoice(options.name_column, options.caption_column, "--{}-column", warn)
    parts = report_parts(read_sections(options.runs, references, columns), layout)

    page.write_text(render_page(parts))
    print(f"Report: {page.path}")
    if options.plots:
        tables = [table for _, table in parts]
        written = save_plots(tables, options.plots, options.plot_format or "pdf", force=options.force)
        print(f"Plots: {len(written)} in {options.plots}")
    return 0
