"""The options with which `evaluate`, `sweep` and `report` shape their tables."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from experiments.report.layout import TableLayout


def add_table_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "the table",
        "A ROW is given by words of its name, such as `control` or `lambda=0.5`, or by its folder.",
    )
    add = group.add_argument
    add("--baseline", metavar="ROW", help="the row that the others are compared with")
    add("--columns", metavar="KEYS", help="the scores to show, such as coverage,mbleu_4")
    add("--row", action="append", default=[], metavar="ROW", help="show only these rows; may be repeated")
    add("--name", action="append", default=[], nargs=2, metavar=("ROW", "NAME"), help="may be repeated")
    add(
        "--published",
        metavar="FILE",
        help="also show the scores in this YAML file, or `paper` for Mei et al.'s",
    )


def table_layout(options: argparse.Namespace) -> "TableLayout":
    from experiments.report.layout import TableLayout
    from experiments.report.published import PAPER, read_published

    columns = []
    if options.columns is not None:
        columns = [key.strip() for key in options.columns.split(",")]
    given = {}
    if options.published is not None:
        given = read_published(PAPER if options.published == "paper" else Path(options.published))
    return TableLayout(list(dict.fromkeys(columns)), options.row, dict(options.name), options.baseline, given)
