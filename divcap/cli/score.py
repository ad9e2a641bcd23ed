"""`divcap score`: predictions against human captions, and against another system's."""

import argparse
import json
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from divcap.errors import DivcapError, name_some
from divcap.files.outputs import FORCE_HELP, Output
from divcap.messages import warn
from divcap.metrics import score_captions, score_clips
from divcap.metrics.bootstrap import Difference, compare, compare_means
from divcap.metrics.corpus import Captions
from divcap.metrics.display import format_comparison, format_scores
from divcap.metrics.external.full import FULL_METRICS, score_full, unavailable_metrics
from divcap.metrics.tokenizer import TOKENIZERS, Tokenizer, tokenizer_for
from divcap.tables import CaptionedClip, ColumnChoice, read_captions
from divcap.tables.matching import match_predictions, select_split, splits_of, with_named_folders
from divcap.tables.predictions import read_prediction_table, write_csv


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
    add("predictions", type=Path, metavar="PREDICTIONS", help="file_name,caption_predicted; the best first")
    add("--references", type=Path, required=True, metavar="TABLE", help="human captions: CSV, JSON or YAML")
    add("--json", action="store_true", help="print one flat JSON object")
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
    if (options.against_name_column or options.against_caption_column) and not options.against:
        parser.error("--against-name-column and --against-caption-column need --against")
    paths = [options.predictions, *([options.against] if options.against else [])]
    output = options.per_clip and Output(options.per_clip, "score", options.force)
    if output:
        output.check([*paths, options.references])
    elif options.force:
        parser.error("--force needs --per-clip FILE")
    clips, systems = _line_up(paths, options)
    references: Captions = [clip.captions for clip in clips]
    tokenizer = tokenizer_for(references, *systems, name=options.tokenizer or "ptb")
    for path, system in zip(paths, systems, strict=True):
        _warn_of_wrong_column(path, system, references, tokenizer)

    scores = [score_captions(system, references, tokenizer=tokenizer) for system in systems]
    differences = compare(systems[0], systems[1], references, tokenizer=tokenizer) if options.against else {}
    if len(clips) == 1:
        warn("CIDEr-D is 0 for a single clip: it weighs words by how rare they are among the clips")
    full_clips = _add_full(scores, systems, references, tokenizer) if options.full else [{}] * len(systems)
    if options.against:
        # METEOR's corpus score is not the mean of its clips.
        means = [{key: each[key] for key in each if key != "meteor"} for each in full_clips]
        differences |= compare_means(means[0], means[1])
    if output:
        per_clip = score_clips(systems[0], references, tokenizer=tokenizer) | full_clips[0]
        with output.replacing():
            _write_clips(output.path, clips, per_clip)

    if options.json:
        print(
            json.dumps(_flat(scores[0], scores[1], differences) if options.against else scores[0], indent=2)
        )
    elif options.against:
        print(format_comparison(_labels(*paths), scores[0], scores[1], differences))
    else:
        print(format_scores(scores[0]))
    return 0


def _choices(options: argparse.Namespace) -> tuple[ColumnChoice, ColumnChoice, ColumnChoice]:
    """For the references, the predictions and the other predictions."""
    name, caption = options.name_column, options.caption_column
    other = options.against_name_column or name, options.against_caption_column or caption
    humans = options.reference_name_column, options.reference_caption_column
    return (
        ColumnChoice(*humans, "--reference-{}-column", warn),
        ColumnChoice(name, caption, "--{}-column", warn),
        ColumnChoice(*other, "--against-{}-column", warn),
    )


def _line_up(paths: list[Path], options: argparse.Namespace) -> tuple[list[CaptionedClip], list[Captions]]:
    """The clips to score, in the references' order, and each system's captions for them."""
    table, (humans, *choices) = options.references, _choices(options)
    if options.predictions.resolve() == table.resolve():
        humans, choices[0] = (replace(choice, by_position=True) for choice in (humans, choices[0]))
    clips = with_named_folders(read_captions(table, humans))
    if options.split is not None:
        clips = select_split(clips, options.split, table)
    matches = []
    for path, choice in zip(paths, choices, strict=False):
        predictions = read_prediction_table(path, choice)
        if predictions.joined:
            warn(f"{path}: joined the time windows of {name_some(predictions.joined)}, in order of time")
        matches.append(match := match_predictions(predictions, clips, path))
        if not (gaps := match.describe_gaps()):
            continue
        if not match.captions:
            remedy = match.describe_prefix() or choice.offer("name")
            raise DivcapError(f"{path}: no file name is also in {table}: {gaps}{remedy}")
        if not options.overlap:
            splits = splits_of(clips)
            choose = f"Choose one of {', '.join(splits)} with --split, or pass" if len(splits) > 1 else "Pass"
            raise DivcapError(
                f"{path}: does not match {table}: {gaps}. {choose} --overlap to score the clips in both"
            )
        warn(f"{path}: left out: {gaps}")
    shared = [clip for clip in clips if all(clip.file_name in match.captions for match in matches)]
    if not shared:
        raise DivcapError(f"{paths[0]}: has no clip in common with {paths[-1]}")
    return shared, [[match.captions[clip.file_name] for clip in shared] for match in matches]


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
    scores: list[dict[str, float]], systems: list[Captions], references: Captions, tokenizer: Tokenizer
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


def _write_clips(path: Path, clips: list[CaptionedClip], scores: dict[str, np.ndarray]) -> None:
    columns = [
        ["" if math.isnan(value) else value for value in column.tolist()] for column in scores.values()
    ]
    write_csv(path, ["file_name", *scores], zip([clip.file_name for clip in clips], *columns, strict=True))


def _flat(
    first: dict[str, float], second: dict[str, float], intervals: dict[str, Difference]
) -> dict[str, float]:
    flat = first | {f"{key}_against": value for key, value in second.items()}
    for key in filter(second.__contains__, first):
        flat[f"{key}_difference"] = first[key] - second[key]
        if key in intervals:
            flat |= {f"{key}_low": intervals[key].low, f"{key}_high": intervals[key].high}
    return flat


def _labels(first: Path, second: Path) -> tuple[str, str]:
    """Every run calls its file predictions.csv, so the names alone may not tell two apart."""
    return (first.name, second.name) if first.name != second.name else (str(first), str(second))
