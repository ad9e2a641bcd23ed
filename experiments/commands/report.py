"""`divcap report`: one HTML page about finished runs and files of predictions, and its plots as files."""

import argparse
from pathlib import Path

from divcap.files.outputs import FORCE_HELP
from divcap.messages import warn


def main(arguments: list[str]) -> int:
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
        help="the folder of a run, a trial, a sweep or a study, or any system's file of predictions",
    )
    add("--out", type=Path, metavar="FILE", help="an .html file (default: report.html in the first folder)")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg", "png"], help="of the files in --plots (default: pdf)")
    add("--force", action="store_true", help=FORCE_HELP)
    add("--references", type=Path, metavar="TABLE", help="human captions (default: the runs' test clips)")
    add("--audio", type=Path, metavar="DIR", help="the sounds that TABLE names (default: its folder)")
    add("--split", metavar="NAME", help="use only this split of TABLE")
    add("--overlap", action="store_true", help="score the clips that TABLE and all the systems have")
    for prefix, where in {"": "the files of predictions", "reference-": "TABLE"}.items():
        for role in ("name", "caption"):
            add(f"--{prefix}{role}-column", metavar="HEADING", help=f"the {role}s' column in {where}")
    options = parser.parse_args(arguments)
    folders = [path for path in options.runs if path.is_dir()]
    out = options.out or Path(*folders[:1], "report.html")
    for name in ("audio", "split", "overlap", "reference_name_column", "reference_caption_column"):
        if getattr(options, name) and not options.references:
            parser.error(f"--{name.replace('_', '-')} needs --references TABLE")
    if (options.name_column or options.caption_column) and folders == options.runs:
        parser.error("--name-column and --caption-column need a file of predictions")
    if out.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--out must end in .html, and is {out}")
    if options.plot_format and not options.plots:
        parser.error("--plot-format needs --plots DIR")
    if options.plots and options.plots.exists() and not options.plots.is_dir():
        parser.error(f"--plots must be a folder, and {options.plots} is not")
    from divcap.tables import ColumnChoice
    from experiments.report.comparing.files import ReferenceTable
    from experiments.report.figures import save_plots
    from experiments.report.page import write_page
    from experiments.report.sections import read_sections

    humans = ColumnChoice(
        options.reference_name_column, options.reference_caption_column, "--reference-{}-column", warn
    )
    table = options.references and ReferenceTable(
        options.references, options.audio, options.split, options.overlap, humans
    )
    columns = ColumnChoice(options.name_column, options.caption_column, "--{}-column", warn)
    sections = read_sections(options.runs, table, columns)
    write_page(sections, out, force=options.force)
    print(f"Report: {out}")
    if options.plots:
        written = save_plots(sections, options.plots, options.plot_format or "pdf", force=options.force)
        print(f"Plots: {len(written)} in {options.plots}")
    return 0
