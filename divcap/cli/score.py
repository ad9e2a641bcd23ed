"""`divcap score`: predictions against human captions, and against other systems'."""

import json
import math
from argparse import Namespace
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from divcap import registry
from divcap.cli.score_options import parse_options
from divcap.files.outputs import Output
from divcap.messages import warn
from divcap.metrics.comparison import Comparison, ScoredSystem
from divcap.metrics.corpus import Captions, Corpus
from divcap.metrics.display import format_interval, format_scores
from divcap.metrics.external.full import FULL_METRICS, score_full, unavailable_metrics
from divcap.metrics.plugins import score_plugins
from divcap.metrics.saving import check_table_name, write_scores
from divcap.metrics.scores import score_corpus, score_each_clip
from divcap.metrics.shuffling import deciding_key, is_gain, shuffle_among_clips
from divcap.metrics.tokenizer import Tokenizer, tokenizer_for
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.tables.matching import line_up, read_references, select_split, splits_of
from divcap.tables.predictions import system_names, write_csv


def main(arguments: list[str]) -> int:
    options = parse_options(arguments)
    paths = list(options.predictions)
    if options.against:
        paths.append(options.against)

    # Refuse what cannot work before any time is spent.
    for path in options.out:
        check_table_name(path)
    for path in filter(None, [*options.out, options.per_clip]):
        _output(path, options).check([*paths, options.references, *options.training_captions])
    for name in options.metric:
        registry.METRICS.find(name)

    clips, predictions = _read_tables(options)
    names = system_names(paths)
    if options.against_shuffled:
        predictions.append(shuffle_among_clips(predictions[0]))
        names.append("shuffled")
    systems = _score_systems(names, predictions, [clip.captions for clip in clips], options)
    for path, system in zip(paths, systems, strict=False):  # Shuffled captions have no file.
        _warn_of_wrong_column(path, system.corpus)

    has_own_baseline = bool(options.against) or options.against_shuffled
    baseline = systems[1] if has_own_baseline else systems[0]
    tested_on = f"{system_names([options.references])[0]}, {len(clips)} clips"
    comparison = Comparison(systems, baseline, tested_on)
    if len(clips) == 1:
        warn("CIDEr-D is 0 for a single clip: it weighs words by how rare they are among the clips")
    if options.against_shuffled:
        _warn_of_deafness(systems[0], comparison)

    if options.per_clip:
        with _output(options.per_clip, options).drafting() as draft:
            _write_clips(draft, clips, systems[: len(options.predictions)])
    for path in options.out:
        with _output(path, options).drafting() as draft:
            write_scores(draft, comparison.records(), [comparison.for_a_paper()])
    print(_as_json(comparison) if options.json else _as_text(comparison))
    return 0


def _output(path: Path, options: Namespace) -> Output:
    return Output(path, "score", options.force)


def _read_tables(options: Namespace) -> tuple[list[CaptionedClip], list[Captions]]:
    """The clips to score, and each file's captions for them."""
    # One file may hold both the references and the predictions. Its rows then need no names.
    holds_both = [path.resolve() == options.references.resolve() for path in options.predictions]
    reference_columns = ColumnChoice(
        options.reference_name_column,
        options.reference_caption_column,
        "--reference-{}-column",
        warn,
        by_position=any(holds_both),
    )
    references = read_references(options.references, reference_columns, options.split)

    files = []
    for path, by_position in zip(options.predictions, holds_both, strict=True):
        columns = ColumnChoice(options.name_column, options.caption_column, "--{}-column", warn, by_position)
        files.append((path, columns))
    if options.against:
        name = options.name_column if options.against_name_column is None else options.against_name_column
        caption = options.against_caption_column
        if caption is None:
            caption = options.caption_column
        files.append((options.against, ColumnChoice(name, caption, "--against-{}-column", warn)))
    clips, predictions = line_up(files, references, options.references, overlap=options.overlap)
    return clips, list(predictions)


def _read_training_captions(options: Namespace) -> list[str] | None:
    if not options.training_captions:
        return None
    name, caption = options.training_name_column, options.training_caption_column
    columns = ColumnChoice(name, caption, "--training-{}-column", warn, by_position=True)
    captions: list[str] = []
    for table in options.training_captions:
        clips = read_references(table, columns, None)
        if splits_of(clips):
            clips = select_split(clips, "train", table)
        captions.extend(chain.from_iterable(clip.captions for clip in clips))
    return captions


def _score_systems(
    names: Sequence[str], predictions: Sequence[Captions], references: Captions, options: Namespace
) -> list[ScoredSystem]:
    training_captions = _read_training_captions(options)
    tokenizer_name = "ptb" if options.tokenizer is None else options.tokenizer
    tokenizer = tokenizer_for(references, *predictions, name=tokenizer_name)
    full_metrics = _full_metrics_that_can_run() if options.full else []

    systems = []
    for name, captions in zip(names, predictions, strict=True):
        corpus = Corpus(captions, references, tokenizer, training_captions)
        system = ScoredSystem(name, corpus, score_corpus(corpus))
        if full_metrics:
            _add_full_metrics(system, full_metrics, captions, references, tokenizer)
        plugins = dict.fromkeys(options.metric)
        system.scores |= score_plugins(plugins, captions, references, taken=system.scores)
        systems.append(system)
    return systems


def _full_metrics_that_can_run() -> list[str]:
    unavailable = unavailable_metrics()
    _warn_of_unavailable(unavailable)
    return [metric for metric in FULL_METRICS if metric not in unavailable]


def _add_full_metrics(
    system: ScoredSystem, metrics: list[str], captions: Captions, references: Captions, tokenizer: Tokenizer
) -> None:
    full = score_full(captions, references, only=metrics, tokenizer=tokenizer)
    _warn_of_unavailable(full.unavailable)
    system.scores |= full.scores
    system.full_clip_scores = full.clips


def _warn_of_unavailable(causes: dict[str, str]) -> None:
    for metric, cause in causes.items():
        warn(f"{metric} is unavailable: {cause}")


def _warn_of_wrong_column(path: Path, corpus: Corpus) -> None:
    """Both can be meant, so neither is refused."""
    clips = list(zip(corpus.predictions, corpus.references, strict=True))
    if all(predictions[0] in references for predictions, references in clips):
        warn(f"{path}: every prediction equals a reference. Is the column that was read the human one?")
    elif not any(_share_a_word(predictions, references) for predictions, references in clips):
        warn(f"{path}: no prediction shares a word with its references. Does the column hold captions?")


def _share_a_word(predictions: list[list[str]], references: list[list[str]]) -> bool:
    return not set(chain.from_iterable(predictions)).isdisjoint(chain.from_iterable(references))


def _warn_of_deafness(system: ScoredSystem, comparison: Comparison) -> None:
    key = deciding_key(system.scores)
    gain = comparison.intervals[system][key]
    if not is_gain(gain):
        warn(
            f"{system.name}: its captions cannot be told apart from shuffled ones (the gain in {key} lies "
            f"within {format_interval(key, gain)}), so nothing shows that the system uses the audio"
        )


def _as_json(comparison: Comparison) -> str:
    first = comparison.systems[0]
    if len(comparison.systems) == 1:
        return json.dumps(first.scores, indent=2)
    if first is comparison.baseline:
        return json.dumps(comparison.records(), indent=2)
    return json.dumps(comparison.flat_record(first), indent=2)


def _as_text(comparison: Comparison) -> str:
    if len(comparison.systems) == 1:
        return format_scores(comparison.systems[0].scores)
    return comparison.for_a_terminal()


def _write_clips(path: Path, clips: list[CaptionedClip], systems: Sequence[ScoredSystem]) -> None:
    """Several systems' rows follow each other, and a first column tells them apart."""
    records = []
    for system in systems:
        scores = score_each_clip(system.corpus) | system.full_clip_scores
        for number, clip in enumerate(clips):
            record: dict[str, object] = {}
            if len(systems) > 1:
                record["system"] = system.name
            record["file_name"] = clip.file_name
            for key, values in scores.items():
                value = float(values[number])
                record[key] = "" if math.isnan(value) else value
            records.append(record)
    header = list(dict.fromkeys(chain.from_iterable(records)))
    write_csv(path, header, ([record.get(key, "") for key in header] for record in records))
