"""`divcap check`: report on a data set before training."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from tqdm import tqdm

from datamodules.download.catalog import SPLITS
from datamodules.download.layout import clotho_audio, clotho_table
from datamodules.identity import is_silent, sound_identity
from datamodules.locating import Located, read_located, with_folder_splits
from divcap.audio.reading import read_sound
from divcap.errors import DivcapError
from divcap.messages import tell
from divcap.tables import CaptionedClip, ColumnChoice
from divcap.text.warnings import MOST_FITTED_TOKENS, caption_warnings
from divcap.text.words import split_words

_TRAINING_SPLITS = ("development", "train")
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


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="divcap check",
        description="Report missing, damaged and duplicate audio, and caption statistics. "
        "The exit status is 1 if audio is missing or damaged, or a sound is in two splits.",
    )
    add = parser.add_argument
    add("table", nargs="?", type=Path, metavar="TABLE", help="a table of file names and captions")
    add("--audio", type=Path, metavar="DIR", help="the folder with the table's audio (default: the table's)")
    add("--data-root", type=Path, metavar="DIR", help="check Clotho under DIR instead (default: data)")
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
    options = parser.parse_args(arguments)
    if options.table and options.data_root:
        parser.error("give a TABLE or --data-root, not both")
    if (options.audio or options.name_column or options.caption_column) and not options.table:
        parser.error("--audio, --name-column and --caption-column need a TABLE")
    if options.max_tokens < 2:
        parser.error("--max-tokens must be at least 2")
    if options.table:
        choice = ColumnChoice(options.name_column, options.caption_column, "--{}-column", tell)
        if options.audio and not options.audio.is_dir():
            raise DivcapError(f"{options.audio}: not a folder")
        clips = read_located(options.table, [options.audio or options.table.parent], choice)
        clips = with_folder_splits(clips) or clips
    else:
        clips = _clotho_clips(options.data_root or Path("data"))
    report = _inspect(clips, options.max_tokens)
    print(json.dumps(report, indent=2) if options.json else "\n".join(_lines(report)))
    return 0 if report["ok"] else 1


def _clotho_clips(root: Path) -> Located:
    """The clips of every split that has a caption table in a layout under `root`, or in `root` itself."""
    clips: Located = {}
    for split in SPLITS:
        table, folder = clotho_table(root, split), clotho_audio(root, split)
        if not table.exists() and not (root / "clotho").is_dir():
            table, folder = root / table.name, root / split
        if table.exists() or folder.is_dir():
            clips |= {replace(row, split=split): path for row, path in read_located(table, [folder]).items()}
    if not clips:
        raise DivcapError(f"{root}: holds no clotho_captions_<split>.csv; `divcap data` fetches Clotho")
    return clips


def _inspect(clips: Located, max_tokens: int) -> dict[str, Any]:
    """What `--json` prints. It decodes every file, as training would."""
    seconds, sounds, damaged, silent = {}, {}, [], []
    present = [(clip, path) for clip, path in clips.items() if path]
    for clip, path in tqdm(present, "Reading audio", unit="clip", disable=None, leave=False):
        try:
            sound = read_sound(path)
        except DivcapError as error:
            damaged.append(str(error))
            continue
        seconds[clip], sounds[clip] = sound.seconds, sound_identity(sound, path)
        if is_silent(sound):
            silent.append(clip)
    copies, namesakes = _groups(sounds), _groups({clip: clip.file_name for clip in clips})
    across = [group for group in copies if len({clip.split for clip in group}) > 1]
    within = [group for group in copies if len({clip.split for clip in group}) == 1]
    namesakes = [group for group in namesakes if len({sounds.get(clip, clip) for clip in group}) > 1]
    words = {clip: [tuple(split_words(caption)) for caption in clip.captions] for clip in clips}
    return {
        "ok": len(present) == len(clips) and not damaged and not across,
        "splits": _statistics(words, seconds),
        "missing": _names([clip for clip, path in clips.items() if path is None]),
        "damaged": damaged,
        "same_audio_across_splits": [_names(group) for group in across],
        "same_audio_within_split": [_names(group) for group in within],
        "same_name_across_splits": [_names(group) for group in namesakes],
        "silent": _names(silent),
        "wordless_captions": _names([clip for clip in clips if not all(words[clip])]),
        "repeated_captions": _names([clip for clip in clips if len(set(words[clip])) < len(words[clip])]),
        "caption_warnings": caption_warnings((text for clip in clips for text in clip.captions), max_tokens),
    }


def _names(clips: Sequence[CaptionedClip]) -> list[str]:
    """Each with its split in front, once."""
    fronts = (f"{clip.split}/" if clip.split else "" for clip in clips)
    return [front + clip.file_name.removeprefix(front) for front, clip in zip(fronts, clips, strict=True)]


def _groups(keys: Mapping[CaptionedClip, str]) -> list[list[CaptionedClip]]:
    """The clips that share their key with another."""
    groups = defaultdict(list)
    for clip, key in keys.items():
        groups[key].append(clip)
    return [group for group in groups.values() if len(group) > 1]


def _statistics(
    words: Mapping[CaptionedClip, list[tuple[str, ...]]], seconds: Mapping[CaptionedClip, float]
) -> dict[str, dict[str, float]]:
    training = (caption for clip in words if clip.split in _TRAINING_SPLITS for caption in words[clip])
    learnt = {word for caption in training for word in caption}
    splits: dict[str, dict[str, float]] = {}
    for split in dict.fromkeys(clip.split for clip in words):
        clips = [clip for clip in words if clip.split == split]
        captions = [caption for clip in clips for caption in words[clip]]
        counts = Counter(word for caption in captions for word in caption)
        lengths = [seconds[clip] for clip in clips if clip in seconds]
        figures = splits[split or "all"] = {
            "clips": len(clips),
            "readable_clips": len(lengths),
            "total_seconds": round(sum(lengths), 3),
            **_spread("seconds", lengths),
            "captions": len(captions),
            **_spread("captions_per_clip", [len(clip.captions) for clip in clips]),
            **_spread("words", [len(caption) for caption in captions]),
            "vocab_size": len(counts),
            "words_used_once": sum(count == 1 for count in counts.values()),
        }
        if learnt and counts and split not in _TRAINING_SPLITS:
            unseen = sum(count for word, count in counts.items() if word not in learnt)
            figures["unseen_word_share"] = round(unseen / counts.total(), 4)
    return splits


def _spread(name: str, values: Sequence[float]) -> dict[str, float]:
    figures = {"min": min(values), "mean": fmean(values), "max": max(values)} if values else {}
    return {f"{key}_{name}": round(figure, 3) for key, figure in figures.items()}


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
