"""`divcap score`: predictions against human captions, and against other systems'."""

import argparse
import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from divcap.files.outputs import FORCE_HELP, Output
from divcap.messages import warn
from divcap.metrics import score_captions, score_clips
from divcap.metrics.bootstrap import compare, compare_means
from divcap.metrics.comparison import Comparison, Scored
from divcap.metrics.corpus import Captions
from divcap.metrics.display import format_scores
from divcap.metrics.external.full import FULL_METRICS, score_full, unavailable_metrics
from divcap.metrics.saving import check_table_name, write_scores
from divcap.metrics.tokenizer import TOKENIZERS, Tokenizer, tokenizer_for
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.matching import line_up, read_references
from divcap.tables.predictions import system_names, write_csv


class _Once(argparse.Action):
    """argparse would keep only the last of a repeated option."""

    def __call__(self, parser: argparse.ArgumentParser, options: Any, value: Any, flag: Any = None) -> None:
        if (first := getattr(options, self.dest)) not in (None, value):
            parser.error(
                f"{flag} takes one value, and was given both {first} and {value}; score once for each"
            )
        setattr(options, self.dest, value)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap score", description="Score the accuracy and diversity of predicted captions."
    )
    parser.register("action", None, _Once)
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
    add("--against", type=Path, metavar="OTHER", help="predictions to compare with, by paired bootstrap")
    add("--tokenizer", choices=TOKENIZERS, help="ptb: pycocoevalcap's words (default); plain: training's")
    for prefix, table in {"": "PREDICTIONS", "reference-": "TABLE", "against-": "OTHER"}.items():
        default = " (default: as for PREDICTIONS)" if table == "OTHER" else ""
        for role in ("name", "caption"):
            add(
                f"--{prefix}{role}-column", metavar="HEADING", help=f"the {role}s' column in {table}{default}"
            )
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    _refuse_conflicts(parser, options)
    paths = [*options.predictions, *([options.against] if options.against else [])]
    tables = [Output(path, "score", options.force) for path in options.out]
    per_clip = [Output(options.per_clip, "score", options.force)] if options.per_clip else []
    for output in tables:
        check_table_name(output.path)
    for output in (*tables, *per_clip):
        output.check([*paths, options.references])
    clips, systems = _line_up(options)
    references: Captions = [clip.captions for clip in clips]
    tokenizer = tokenizer_for(references, *systems, name=options.tokenizer or "ptb")
    for path, system in zip(paths, systems, strict=True):
        _warn_of_wrong_column(path, system, references, tokenizer)

    scores = [score_captions(system, references, tokenizer=tokenizer) for system in systems]
    if len(clips) == 1 == len(systems):
        warn("CIDEr-D is 0 for a single clip: it weighs words by how rare they are among the clips")
    base = 1 if options.against else 0
    intervals = [
        {} if number == base else compare(system, systems[base], references, tokenizer=tokenizer)
        for number, system in enumerate(systems)
    ]
    full_clips = _add_full(scores, systems, references, tokenizer) if options.full else [{}] * len(systems)
    # METEOR's corpus score is not the mean of its clips.
    means = [{key: each[key] for key in each if key != "meteor"} for each in full_clips]
    for number in set(range(len(systems))) - {base}:
        intervals[number] |= compare_means(means[number], means[base])
    scored = list(map(Scored, system_names(paths), scores, intervals))
    comparison = Comparison(
        scored, scored[base], f"{system_names([options.references])[0]}, {len(clips)} clips"
    )

    for output in per_clip:
        own = [
            (each.name, score_clips(system, references, tokenizer=tokenizer) | full)
            for each, system, full, _ in zip(scored, systems, full_clips, options.predictions, strict=False)
        ]
        with output.replacing():
            _write_clips(output.path, clips, own)
    for output in tables:
        with output.replacing():
            write_scores(output.path, comparison.records(), [comparison.for_a_paper()])
    if len(scored) == 1:
        print(json.dumps(scores[0], indent=2) if options.json else format_scores(scores[0]))
    elif options.json:
        print(json.dumps(_flat(*scored) if options.against else comparison.records(), indent=2))
    else:
        print(comparison.for_a_terminal())
    return 0


def _refuse_conflicts(parser: argparse.ArgumentParser, options: argparse.Namespace) -> None:
    if (options.against_name_column or options.against_caption_column) and not options.against:
        parser.error("--against-name-column and --against-caption-column need --against")
    if options.against and len(options.predictions) > 1:
        parser.error("several PREDICTIONS are compared with the first: put OTHER there, with no --against")
    written = [*options.out, *([options.per_clip] if options.per_clip else [])]
    if options.force and not written:
        parser.error("--force needs --per-clip FILE or -o FILE")
    for paths in (options.predictions, written):
        places = [os.path.realpath(path) for path in paths]
        if twice := [path for path, place in zip(paths, places, strict=True) if places.count(place) > 1]:
            parser.error(f"{twice[0]} is named twice")


def _line_up(options: argparse.Namespace) -> tuple[list[CaptionedClip], Sequence[Captions]]:
    table, name, caption = options.references, options.name_column, options.caption_column
    own = [path.resolve() == table.resolve() for path in options.predictions]
    files = [
        (path, ColumnChoice(name, caption, "--{}-column", warn, by_position))
        for path, by_position in zip(options.predictions, own, strict=True)
    ]
    if options.against:
        other = options.against_name_column or name, options.against_caption_column or caption
        files.append((options.against, ColumnChoice(*other, "--against-{}-column", warn)))
    columns = options.reference_name_column, options.reference_caption_column
    humans = ColumnChoice(*columns, "--reference-{}-column", warn, any(own))
    return line_up(files, read_references(table, humans, options.split), table, overlap=options.overlap)


def _warn_of_wrong_column(path: Path, system: Captions, references: Captions, tokenizer: Tokenizer) -> None:
    """Both can be meant, so neither is refused."""
    pairs = list(zip(system, references, strict=True))
    if all(tokenizer(own[0]) in map(tokenizer, others) for own, others in pairs):
        warn(f"{path}: every prediction equals a reference. Is the column that was read the human one?")
    elif not any(
        set(tokenizer(" ".join(own)).split()) & set(tokenizer(" ".join(others)).split())
        for own, others in pairs
    ):
        warn(f"{path}: no prediction shares a word with its references. Does the column hold captions?")


def _add_full(
    scores: list[dict[str, float]], systems: Sequence[Captions], references: Captions, tokenizer: Tokenizer
) -> list[dict[str, np.ndarray]]:
    """Add the slow metrics to each system's scores, and return their per-clip values."""
    unavailable = unavailable_metrics()
    for metric, cause in unavailable.items():
        warn(f"{metric} is unavailable: {cause}")
    per_clip = []
    for own, system in zip(scores, systems, strict=True):
        full = score_full(system, references, only=set(FULL_METRICS) - set(unavailable), tokenizer=tokenizer)
        for metric, cause in full.unavailable.items():
            warn(f"{metric} is unavailable: {cause}")
        own.update(full.scores)
        per_clip.append(full.clips)
    return per_clip


def _write_clips(
    path: Path, clips: list[CaptionedClip], systems: list[tuple[str, dict[str, np.ndarray]]]
) -> None:
    """Several systems' rows follow each other, and a first column tells them apart."""
    keys = list(dict.fromkeys(key for _, scores in systems for key in scores))
    absent = np.full(len(clips), math.nan)
    rows: list[list[object]] = [["system", "file_name", *keys]]
    for name, scores in systems:
        for clip, *values in zip(clips, *(scores.get(key, absent).tolist() for key in keys), strict=True):
            rows.append([name, clip.file_name, *("" if math.isnan(value) else value for value in values)])
    header: Any
    header, *rows = (row[len(systems) == 1 :] for row in rows)
    write_csv(path, header, rows)


def _flat(system: Scored, other: Scored) -> dict[str, float]:
    against = {f"{key}_against": value for key, value in other.scores.items()}
    return system.scores | against | system.differences_from(other)
