"""`divcap check`: report on a data set before training."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from datamodules.clips import Identity
from datamodules.download.catalog import CLOTHO_CAPTIONS, SPLITS
from datamodules.download.layout import clotho_audio, clotho_table
from datamodules.download.official import read_official_captions
from datamodules.identity import group_copies, is_silent, sound_identity
from datamodules.locating import Located, locate_audio, read_located, with_folder_splits
from datamodules.recordings import source_recordings
from divcap.audio.reading import read_sound
from divcap.bars import progress_bar
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.text.warnings import MOST_FITTED_TOKENS, caption_warnings
from divcap.text.words import split_words

Words = Mapping[CaptionedClip, list[tuple[str, ...]]]
"""The words of each of a clip's captions."""

_TRAINING_SPLITS = ("development", "train")
_EXAMPLES_SHOWN = 5
_ERRORS = {
    "missing": "clips with no audio file",
    "damaged": "files that cannot be read",
    "same_audio_across_splits": "sounds that are in two splits",
    "same_source_across_splits": "source recordings that have clips in two splits",
}
_NOTES = {
    "overlapping_official_clips": "recordings in two of Clotho's splits, which stay as published",
    "same_audio_within_split": "sounds that are twice in one split",
    "same_name_across_splits": "names that are in two splits, with different or missing audio",
    "silent": "silent clips",
    "wordless_captions": "clips with a caption that has no words",
    "repeated_captions": "clips with the same caption twice",
    "caption_warnings": "warnings about the captions",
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


def main(arguments: list[str]) -> int:
    options = _parse(arguments)
    if options.table:
        clips, recordings = _table_clips(options)
    else:
        clips = _clotho_clips(options.data_root or Path("data"))
        recordings = {}
    report = _inspect(clips, recordings, options.max_tokens, is_clotho=not options.table)
    print(json.dumps(report, indent=2) if options.json else "\n".join(_lines(report)))
    return 0 if report["ok"] else 1


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="divcap check",
        description="Report missing, damaged and duplicate audio, and caption statistics. The exit status "
        "is 1 if audio is missing or damaged, or if a sound or a source recording is in two splits.",
    )
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a table of file names and captions")
    add("--audio", type=Path, metavar="DIR", help="the folder with the table's audio (default: the table's)")
    add("--data-root", type=Path, metavar="DIR", help="check Clotho under DIR instead (default: data)")
    add("--name-column", metavar="HEADING", help="the table's column of file names")
    add("--caption-column", metavar="HEADING", help="the table's column of captions")
    sources = parser.add_mutually_exclusive_group().add_argument
    sources("--source-column", metavar="HEADING", help="the column of the recordings that clips are cut from")
    sources("--ignore-sources", action="store_true", help="let one recording have clips in several splits")
    add(
        "--max-tokens",
        type=int,
        default=MOST_FITTED_TOKENS,
        metavar="N",
        help="training's model.max_tokens (default: %(default)s, the most that it fits by itself)",
    )
    add("--json", action="store_true", help="print every finding as JSON")
    options = parser.parse_args(arguments)
    if options.table and options.data_root:
        parser.error("give a TABLE or --data-root, not both")
    for option in ("audio", "name_column", "caption_column", "source_column", "ignore_sources"):
        if getattr(options, option) and not options.table:
            parser.error(f"--{option.replace('_', '-')} needs a TABLE")
    if options.max_tokens < 2:
        parser.error("--max-tokens must be at least 2")
    return options


def _table_clips(options: argparse.Namespace) -> tuple[Located, dict[CaptionedClip, str]]:
    """The clips of the user's table, and the recordings that they were cut from."""
    if options.audio and not options.audio.is_dir():
        raise DivcapError(f"{options.audio}: not a folder")
    choice = ColumnChoice(
        options.name_column, options.caption_column, "--{}-column", tell, source=options.source_column
    )
    clips = read_located(options.table, [options.audio or options.table.parent], choice)
    clips = with_folder_splits(clips) or clips
    if options.ignore_sources:
        return clips, {}
    return clips, source_recordings(list(clips), options.table, choice)


def _clotho_clips(root: Path) -> Located:
    """The clips of every split that has a caption table in a layout under `root`, or in `root` itself."""
    clips: Located = {}
    for split in SPLITS:
        table = clotho_table(root, split)
        folder = clotho_audio(root, split)
        if not table.exists() and not (root / "clotho").is_dir():
            table = root / table.name
            folder = root / split
        if table.exists() or folder.is_dir():
            rows = read_official_captions(table, CLOTHO_CAPTIONS[split])
            files = locate_audio([row.file_name for row in rows], folder)
            for row in rows:
                clips[replace(row, split=split)] = files.get(row.file_name)
    if not clips:
        raise DivcapError(f"{root}: holds no clotho_captions_<split>.csv; `divcap data` fetches Clotho")
    return clips


@dataclass
class _AudioFacts:
    seconds: dict[CaptionedClip, float] = field(default_factory=dict)
    identities: dict[CaptionedClip, Identity] = field(default_factory=dict)
    silent: list[CaptionedClip] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)


def _decode_all(clips: Located) -> _AudioFacts:
    """Decode every file, as training would."""
    audio = _AudioFacts()
    present = [(clip, path) for clip, path in clips.items() if path]
    for clip, path in progress_bar(present, "Reading audio", unit="clip"):
        try:
            sound = read_sound(path)
        except DivcapError as error:
            audio.faults.append(str(error))
            continue
        audio.seconds[clip] = sound.seconds
        audio.identities[clip] = sound_identity(sound, path)
        if is_silent(sound):
            audio.silent.append(clip)
    return audio


def _inspect(
    clips: Located, recordings: Mapping[CaptionedClip, str], max_tokens: int, *, is_clotho: bool
) -> dict[str, Any]:
    """What `--json` prints."""
    audio = _decode_all(clips)
    sounds = dict(zip(audio.identities, group_copies(list(audio.identities.values())), strict=True))
    copies = _groups(sounds)
    leaks = [group for group in copies if _spans_splits(group)]
    overlaps = []
    if is_clotho:
        # Clotho has overlapping cuts of one upload in two splits, and its users cannot mend that.
        exact = _groups({clip: identity.digest for clip, identity in audio.identities.items()})
        overlaps = [group for group in leaks if group not in exact]
        leaks = [group for group in exact if _spans_splits(group)]
    namesakes = _groups({clip: clip.file_name for clip in clips})
    words = {clip: [tuple(split_words(caption)) for caption in clip.captions] for clip in clips}
    captions = [caption for clip in clips for caption in clip.captions]

    def are_one_sound(group: list[CaptionedClip]) -> bool:
        return all(clip in sounds for clip in group) and len({sounds[clip] for clip in group}) == 1

    findings = {
        "missing": _names([clip for clip, path in clips.items() if path is None]),
        "damaged": audio.faults,
        "same_audio_across_splits": [_names(group) for group in leaks],
        "same_source_across_splits": [_names(group) for group in _groups(recordings) if _spans_splits(group)],
        "overlapping_official_clips": [_names(group) for group in overlaps],
        "same_audio_within_split": [_names(group) for group in copies if not _spans_splits(group)],
        "same_name_across_splits": [_names(group) for group in namesakes if not are_one_sound(group)],
        "silent": _names(audio.silent),
        "wordless_captions": _names([clip for clip in clips if not all(words[clip])]),
        "repeated_captions": _names([clip for clip in clips if len(set(words[clip])) < len(words[clip])]),
        "caption_warnings": caption_warnings(captions, max_tokens),
    }
    is_ok = not any(findings[key] for key in _ERRORS)
    return {"ok": is_ok, "splits": _statistics(words, audio.seconds), **findings}


def _names(clips: Sequence[CaptionedClip]) -> list[str]:
    """Each clip's name with its split in front, unless the name already begins with that folder."""
    names = []
    for clip in clips:
        prefix = f"{clip.split}/" if clip.split else ""
        names.append(prefix + clip.file_name.removeprefix(prefix))
    return names


def _groups(keys: Mapping[CaptionedClip, Hashable]) -> list[list[CaptionedClip]]:
    """The clips that share their key with another."""
    groups = defaultdict(list)
    for clip, key in keys.items():
        groups[key].append(clip)
    return [group for group in groups.values() if len(group) > 1]


def _spans_splits(group: list[CaptionedClip]) -> bool:
    return len({clip.split for clip in group}) > 1


def _statistics(words: Words, seconds: Mapping[CaptionedClip, float]) -> dict[str, dict[str, float]]:
    training_words = _count_words(words, [clip for clip in words if clip.split in _TRAINING_SPLITS])
    splits: dict[str, dict[str, float]] = {}
    for split in dict.fromkeys(clip.split for clip in words):
        clips = [clip for clip in words if clip.split == split]
        captions = [caption for clip in clips for caption in words[clip]]
        counts = _count_words(words, clips)
        lengths = [seconds[clip] for clip in clips if clip in seconds]
        figures = {
            "clips": len(clips),
            "readable_clips": len(lengths),
            "total_seconds": round(sum(lengths), 3),
            **_spread("seconds", lengths),
            "captions": len(captions),
            **_spread("captions_per_clip", [len(clip.captions) for clip in clips]),
            **_spread("words", [len(caption) for caption in captions]),
            "vocab_size": len(counts),
            "words_used_once": list(counts.values()).count(1),
        }
        if training_words and counts and split not in _TRAINING_SPLITS:
            unseen = sum(count for word, count in counts.items() if word not in training_words)
            figures["unseen_word_share"] = round(unseen / counts.total(), 4)
        splits[split or "all"] = figures
    return splits


def _count_words(words: Words, clips: list[CaptionedClip]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for clip in clips:
        for caption in words[clip]:
            counts.update(caption)
    return counts


def _spread(name: str, values: Sequence[float]) -> dict[str, float]:
    if not values:
        return {}
    figures = {"min": min(values), "mean": fmean(values), "max": max(values)}
    return {f"{key}_{name}": round(figure, 3) for key, figure in figures.items()}


def _lines(report: dict[str, Any]) -> Iterator[str]:
    splits = report["splits"]
    yield " " * 22 + "".join(f"{split:>20}" for split in splits)
    for label, template in _ROWS.items():
        cells = [_cell(template, figures) for figures in splits.values()]
        if set(cells) != {"-"}:
            yield f"{label:22}" + "".join(f"{cell:>20}" for cell in cells)
    for key, heading in _ERRORS.items():
        yield from _finding_lines(f"Error: {heading}", report[key])
    for key, heading in _NOTES.items():
        yield from _finding_lines(f"Note: {heading}", report[key])
    if report["ok"]:
        yield "\nNo errors."


def _finding_lines(heading: str, items: Sequence[str | list[str]]) -> Iterator[str]:
    if items:
        yield f"\n{heading}: {len(items):,}"
    for item in items[:_EXAMPLES_SHOWN]:
        yield "  " + (item if isinstance(item, str) else ", ".join(item))
    if len(items) > _EXAMPLES_SHOWN:
        yield f"  and {len(items) - _EXAMPLES_SHOWN:,} more, which --json lists"


def _cell(template: str, figures: dict[str, float]) -> str:
    try:
        return template.format(**figures)
    except KeyError:
        return "-"
