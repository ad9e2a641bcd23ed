"""`divcap check`: report on a data set before training."""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from divcap.text.warnings import MOST_FITTED_TOKENS

_SHOWN = 5
_HEADINGS = {
    "missing": "Error: clips with no audio file",
    "damaged": "Error: files that cannot be read",
    "same_audio_across_splits": "Error: sounds that are in two splits",
    "same_audio_within_split": "Note: sounds that are twice in one split",
    "same_name_across_splits": "Note: names that are in two splits, with different or missing audio",
    "silent": "Note: silent clips",
    "wordless_captions": "Note: clips with a caption that has no words",
    "repeated_captions": "Note: clips with the same caption twice",
    "caption_warnings": "Note: warnings about the captions",
}
_ROWS = {
    "clips": "{clips:,}",
    "with readable audio": "{readable_clips:,}",
    "seconds in all": "{total_seconds:,.0f}",
    "seconds a clip": "{mean_seconds:.1f} ({min_seconds:.1f}-{max_seconds:.1f})",
    "captions": "{captions:,}",
    "captions a clip": "{mean_captions_per_clip:.1f} ({min_captions_per_clip}-{max_captions_per_clip})",
    "words a caption": "{mean_words:.1f} ({min_words}-{max_words})",
    "vocabulary": "{vocab_size:,}",
    "words used once": "{words_used_once:,}",
    "words not in training": "{unseen_word_share:.1%}",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="divcap check",
        description="Report missing, damaged and duplicate audio, and caption statistics. "
        "The exit status is 1 if audio is missing or damaged, or a sound is in two splits.",
    )
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a table of file names and captions")
    add("--audio", type=Path, metavar="DIR", help="the folder with the table's audio (default: the table's)")
    add(
        "--data-root",
        type=Path,
        metavar="DIR",
        help="check Clotho's layout under DIR instead (default: data)",
    )
    add("--name-column", metavar="HEADING", help="the table's column of file names")
    add("--caption-column", metavar="HEADING", help="the table's column of captions")
    add(
        "--max-tokens",
        type=int,
        default=MOST_FITTED_TOKENS,
        metavar="N",
        help="training's model.max_tokens (default: %(default)s, the most that it fits by itself)",
    )
    add("--json", action="store_true", help="print every finding as JSON")
    return parser


def main(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.table and options.data_root:
        parser.error("give a TABLE or --data-root, not both")
    if (options.audio or options.name_column or options.caption_column) and not options.table:
        parser.error("--audio, --name-column and --caption-column need a TABLE")
    if options.max_tokens < 2:
        parser.error("--max-tokens must be at least 2")
    from datamodules.inspection import clotho_clips, inspect_clips, table_clips
    from divcap.messages import tell
    from divcap.tables import ColumnChoice

    if options.table:
        choice = ColumnChoice(options.name_column, options.caption_column, "--{}-column", tell)
        clips = table_clips(options.table, options.audio or options.table.parent, choice)
    else:
        clips = clotho_clips(options.data_root or Path("data"))
    findings = inspect_clips(clips, options.max_tokens)
    report = {"ok": findings.ok, **asdict(findings)}
    print(json.dumps(report, indent=2) if options.json else "\n".join(_lines(report)))
    return 0 if findings.ok else 1


def _lines(report: dict[str, Any]) -> Iterator[str]:
    splits = report["splits"]
    yield " " * 22 + "".join(f"{split:>20}" for split in splits)
    for label, template in _ROWS.items():
        cells = [_cell(template, figures) for figures in splits.values()]
        if set(cells) != {"-"}:
            yield f"{label:22}" + "".join(f"{cell:>20}" for cell in cells)
    for key, heading in _HEADINGS.items():
        if found := report[key]:
            yield f"\n{heading}: {len(found):,}"
            yield from (f"  {item if isinstance(item, str) else ', '.join(item)}" for item in found[:_SHOWN])
            if len(found) > _SHOWN:
                yield f"  and {len(found) - _SHOWN:,} more, which --json lists"
    if report["ok"]:
        yield "\nNo errors."


def _cell(template: str, figures: dict[str, float]) -> str:
    try:
        return template.format(**figures)
    except KeyError:
        return "-"
