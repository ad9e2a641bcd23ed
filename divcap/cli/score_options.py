"""The command line of `divcap score`."""

import argparse
import os
from pathlib import Path
from typing import Any

from divcap.files.outputs import FORCE_HELP
from divcap.metrics.tokenizer import TOKENIZERS

_COLUMN_OPTIONS = {
    "--{}-column": "PREDICTIONS",
    "--reference-{}-column": "the references",
    "--against-{}-column": "OTHER (default: as for PREDICTIONS)",
    "--training-{}-column": "the training captions",
}
"""Each table has an option for its column of names, and one for its column of captions."""


class _StoreOnce(argparse.Action):
    """argparse would keep only the last value of a repeated option."""

    def __call__(self, parser: argparse.ArgumentParser, options: Any, value: Any, flag: Any = None) -> None:
        first = getattr(options, self.dest)
        if first is not None and first != value:
            parser.error(
                f"{flag} takes one value, and was given both {first} and {value}; score once for each"
            )
        setattr(options, self.dest, value)


def parse_options(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args(arguments)
    _refuse_conflicts(parser, options)
    return options


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap score", description="Score the accuracy and diversity of predicted captions."
    )
    parser.register("action", None, _StoreOnce)  # The action of every option that names no other.
    add = parser.add_argument
    add(
        "predictions",
        nargs="+",
        type=Path,
        metavar="PREDICTIONS",
        help="file_name,caption_predicted; the best first. Further files are compared with the first",
    )
    add("--references", type=Path, required=True, metavar="TABLE", help="human captions: CSV, JSON or YAML")
    add("--json", action="store_true", help="print one flat JSON object, or a list for several PREDICTIONS")
    add(
        "-o",
        "--out",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also write the table as .csv, .json, .md or .tex; may be repeated",
    )
    add("--overlap", action="store_true", help="score the clips that all tables have, and leave out the rest")
    add("--split", metavar="NAME", help="use only this split of the references")
    add("--per-clip", type=Path, metavar="FILE", help="also write each clip's scores as CSV")
    add("--force", action="store_true", help=FORCE_HELP)
    add("--full", action="store_true", help="add the flaw judge, similarity, METEOR, SPICE, SPIDEr and FENSE")
    add(
        "--training-captions",
        action="append",
        default=[],
        type=Path,
        metavar="TABLE",
        help="add novel_share, the share of captions that are not in this table (in its training split, if "
        "it has splits); may be repeated",
    )
    add(
        "--metric",
        action="append",
        default=[],
        metavar="NAME",
        help="add the metric that a plugin registered under this name; may be repeated",
    )
    baseline = parser.add_mutually_exclusive_group()
    baseline.add_argument(
        "--against", type=Path, metavar="OTHER", help="predictions to compare with, by paired bootstrap"
    )
    baseline.add_argument(
        "--against-shuffled",
        action="store_true",
        help="compare with the same captions shuffled among the clips, to see whether they follow the audio",
    )
    add("--tokenizer", choices=TOKENIZERS, help="ptb: pycocoevalcap's words (default); plain: training's")
    for option, table in _COLUMN_OPTIONS.items():
        for role in ("name", "caption"):
            add(option.format(role), metavar="HEADING", help=f"the {role}s' column in {table}")
    return parser


def _refuse_conflicts(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if (options.against_name_column or options.against_caption_column) and not options.against:
        parser.error("--against-name-column and --against-caption-column need --against")
    if (options.training_name_column or options.training_caption_column) and not options.training_captions:
        parser.error("--training-name-column and --training-caption-column need --training-captions")
    if options.against and len(options.predictions) > 1:
        parser.error("several PREDICTIONS are compared with the first: put OTHER there, with no --against")
    if options.against_shuffled and len(options.predictions) > 1:
        parser.error("--against-shuffled takes one file of PREDICTIONS; score once for each")

    written = list(options.out)
    if options.per_clip:
        written.append(options.per_clip)
    if options.force and not written:
        parser.error("--force needs --per-clip FILE or -o FILE")
    for paths in (options.predictions, written):
        places = [os.path.realpath(path) for path in paths]
        for path, place in zip(paths, places, strict=True):
            if places.count(place) > 1:
                parser.error(f"{path} is named twice")
