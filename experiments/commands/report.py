"""`divcap report`: one HTML page about finished runs, and its plots as files."""

import argparse
from pathlib import Path

from divcap.files.outputs import FORCE_HELP


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="divcap report",
        description="Write one self-contained HTML page with the runs' scores, curves and example captions.",
    )
    add = parser.add_argument
    add("runs", nargs="+", type=Path, metavar="RUN", help="the folder of a run, a trial, a sweep or a study")
    add("--out", type=Path, metavar="FILE", help="an .html file (default: report.html in the first RUN)")
    add("--plots", type=Path, metavar="DIR", help="also save each plot in this folder")
    add("--plot-format", choices=["pdf", "svg", "png"], help="of the files in --plots (default: pdf)")
    add("--force", action="store_true", help=FORCE_HELP)
    options = parser.parse_args(arguments)
    out = options.out or options.runs[0] / "report.html"
    if out.suffix.lower() not in (".html", ".htm"):
        parser.error(f"--out must end in .html, and is {out}")
    if options.plot_format and not options.plots:
        parser.error("--plot-format needs --plots DIR")
    if options.plots and options.plots.exists() and not options.plots.is_dir():
        parser.error(f"--plots must be a folder, and {options.plots} is not")
    from experiments.report.figures import save_plots
    from experiments.report.page import write_page
    from experiments.report.sections import read_sections

    sections = read_sections(options.runs)
    write_page(sections, out, force=options.force)
    print(f"Report: {out}")
    if options.plots:
        written = save_plots(sections, options.plots, options.plot_format or "pdf", force=options.force)
        print(f"Plots: {len(written)} in {options.plots}")
    return 0
