"""What is wrong with a data set, and what its captions look like, before any training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from tqdm import tqdm

from datamodules.download.catalog import SPLITS
from datamodules.download.layout import clotho_audio, clotho_table
from datamodules.identity import is_silent, sound_identity
from datamodules.locating import Located, locate_audio, suggest_name_column, with_folder_splits
from divcap.audio.reading import read_sound
from divcap.errors import DivcapError
from divcap.tables import CaptionedClip, ColumnChoice, read_captions
from divcap.text.warnings import caption_warnings
from divcap.text.words import split_words

_TRAINING_SPLITS = ("development", "train")


@dataclass
class Findings:
    """The fields are the keys of `divcap check --json`."""

    splits: dict[str, dict[str, float]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)
    """One message for each file, with its path and the cause."""
    same_audio_across_splits: list[list[str]] = field(default_factory=list)
    same_audio_within_split: list[list[str]] = field(default_factory=list)
    same_name_across_splits: list[list[str]] = field(default_factory=list)
    """Less those that are known to be the same audio."""
    silent: list[str] = field(default_factory=list)
    wordless_captions: list[str] = field(default_factory=list)
    repeated_captions: list[str] = field(default_factory=list)
    caption_warnings: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        """Whether training can run on every clip."""
        return not (self.missing or self.damaged or self.same_audio_across_splits)


def clotho_clips(root: Path) -> Located:
    """The clips of every split that has a caption table in a layout under `root`, or in `root` itself."""
    clips: Located = {}
    for split in SPLITS:
        table, folder = clotho_table(root, split), clotho_audio(root, split)
        if not table.exists() and not (root / "clotho").is_dir():
            table, folder = root / table.name, root / split
        if table.exists() or folder.is_dir():
            clips |= _located([replace(row, split=split) for row in read_captions(table)], folder)
    if not clips:
        raise DivcapError(
            f"{root}: holds no clotho/clotho_captions_<split>.csv; `divcap data` fetches Clotho"
        )
    return clips


def table_clips(table: Path, audio: Path, choice: ColumnChoice) -> Located:
    if not audio.is_dir():
        raise DivcapError(f"{audio}: not a folder")
    clips = _located(read_captions(table, choice), audio)
    suggest_name_column(clips, table, choice)
    return with_folder_splits(clips) or clips


def _located(rows: list[CaptionedClip], folder: Path) -> Located:
    paths = locate_audio([row.file_name for row in rows], folder)
    return {row: paths.get(row.file_name) for row in rows}


def _label(clip: CaptionedClip) -> str:
    is_plain = clip.split is None or clip.file_name.startswith(f"{clip.split}/")
    return clip.file_name if is_plain else f"{clip.split}/{clip.file_name}"


def inspect_clips(clips: Located, max_tokens: int) -> Findings:
    """Decodes every file, as training would."""
    findings = Findings(missing=[_label(clip) for clip, path in clips.items() if path is None])
    seconds, digests = {}, {}
    present = [(clip, path) for clip, path in clips.items() if path]
    for clip, path in tqdm(present, "Reading audio", unit="clip", disable=None, leave=False):
        try:
            sound = read_sound(path)
        except DivcapError as error:
            findings.damaged.append(str(error))
            continue
        seconds[clip] = sound.seconds
        if is_silent(sound):
            findings.silent.append(_label(clip))
        digests[clip] = sound_identity(sound, path)
    for group in _groups((digest, clip) for clip, digest in digests.items()):
        across = len({clip.split for clip in group}) > 1
        found = findings.same_audio_across_splits if across else findings.same_audio_within_split
        found.append([_label(clip) for clip in group])
    for group in _groups((clip.file_name, clip) for clip in clips):
        if len({digests.get(clip, clip) for clip in group}) > 1:
            findings.same_name_across_splits.append([_label(clip) for clip in group])
    _inspect_captions(clips, seconds, findings)
    findings.caption_warnings = caption_warnings(
        (text for clip in clips for text in clip.captions), max_tokens
    )
    return findings


def _groups(keyed: Iterable[tuple[str, CaptionedClip]]) -> list[list[CaptionedClip]]:
    groups = defaultdict(list)
    for key, clip in keyed:
        groups[key].append(clip)
    return [group for group in groups.values() if len(group) > 1]


def _inspect_captions(clips: Located, seconds: dict[CaptionedClip, float], findings: Findings) -> None:
    words = {clip: [tuple(split_words(caption)) for caption in clip.captions] for clip in clips}
    findings.wordless_captions = [_label(clip) for clip in clips if not all(words[clip])]
    findings.repeated_captions = [_label(clip) for clip in clips if len(set(words[clip])) < len(words[clip])]
    learnt = {
        w for clip in clips if clip.split in _TRAINING_SPLITS for caption in words[clip] for w in caption
    }
    for split in dict.fromkeys(clip.split for clip in clips):
        members = [clip for clip in clips if clip.split == split]
        captions = [caption for clip in members for caption in words[clip]]
        counts = Counter(word for caption in captions for word in caption)
        lengths = [seconds[clip] for clip in members if clip in seconds]
        figures = findings.splits[split or "all"] = {
            "clips": len(members),
            "readable_clips": len(lengths),
            "total_seconds": round(sum(lengths), 3),
            **_spread("seconds", lengths),
            "captions": len(captions),
            **_spread("captions_per_clip", [len(clip.captions) for clip in members]),
            **_spread("words", [len(caption) for caption in captions]),
            "vocab_size": len(counts),
            "words_used_once": sum(count == 1 for count in counts.values()),
        }
        if learnt and counts and split not in _TRAINING_SPLITS:
            unseen = sum(count for word, count in counts.items() if word not in learnt)
            figures["unseen_word_share"] = round(unseen / counts.total(), 4)


def _spread(name: str, values: Sequence[float]) -> dict[str, float]:
    if not values:
        return {}
    figures = {"min": min(values), "mean": fmean(values), "max": max(values)}
    return {f"{key}_{name}": round(figure, 3) for key, figure in figures.items()}
