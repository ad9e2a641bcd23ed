"""What identifies a clip, and a list of clips, wherever their files lie."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from tqdm import tqdm

from datamodules.clips import Clip
from divcap.audio.reading import Sound, read_sound
from divcap.errors import DivcapError
from divcap.files.atomic import write_text
from divcap.messages import is_first_process

_RECORD = "trained_sounds.txt"
_SILENCE = 1e-4  # −80 dB of full scale


def remembered(cache: Path, question: object, files: Sequence[Path], answer: Callable[[], str]) -> str:
    """The answer to a question about some files. A note in the cache keeps it until one is touched."""
    statuses = {str(path.absolute()): path.stat() for path in files}
    state = [(path, each.st_size, each.st_mtime_ns, each.st_ctime_ns) for path, each in statuses.items()]
    note = cache / "notes" / _hashed((question, state))
    with suppress(OSError, ValueError):
        if found := note.read_text(encoding="ascii"):
            return found
    found = answer()
    with suppress(DivcapError):  # A cache that cannot be written only costs time.
        write_text(note, found)
    return found


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(clips: Sequence[Clip], cache: Path) -> str:
    """Of the clips' names, their captions and every byte of their inputs."""

    def read_all() -> str:
        digest = hashlib.sha256()
        for clip in clips:
            source = file_hash(clip.source) if isinstance(clip.source, Path) else clip.source
            digest.update(json.dumps([clip.file_name, clip.captions, source]).encode())
        return f"{len(clips)} clips, sha256 {digest.hexdigest()[:12]}"

    files = [clip.source for clip in clips if isinstance(clip.source, Path)]
    return remembered(cache, ("fingerprint", list(clips)), files, read_all) if files else read_all()


def is_silent(sound: Sound) -> bool:
    return bool(abs(sound.samples).max() < _SILENCE)


def sound_identity(sound: Sound, path: Path) -> str:
    """The same under any name and in any lossless format. Two files of silence are not copies, though."""
    return _hashed(path.resolve()) if is_silent(sound) else sound.digest()


def identities(clips: Iterable[Clip], cache: Path) -> list[str]:
    """Equal for copies. Tags and labels cannot tell two sounds apart, so there the name does."""
    bar = tqdm(
        clips, "Looking for copies", unit="clip", delay=2, mininterval=1, disable=not is_first_process()
    )
    return [
        _file_identity(clip.source, cache) if isinstance(clip.source, Path) else _hashed(clip.file_name)
        for clip in bar
    ]


def trained_sounds(generator: str | None, checkpoint: Path | None = None) -> set[str]:
    """From the record in a model's stage. A model lies in that folder, or as `RUN/model` beside `RUN/gan`."""
    records = [Path(generator).resolve().parent / name / _RECORD for name in ("", "gan")] if generator else []
    records = [record for record in records if record.is_file()][:1]
    records += checkpoint.resolve().parent.parent.glob(_RECORD) if checkpoint else []
    return {line for record in records for line in record.read_text("ascii", "replace").split()}


def record_trained_sounds(folder: Path, clips: Iterable[Clip], cache: Path, generator: str | None) -> None:
    """So that no later test uses them. `generator` is the model that this stage trains further."""
    files = [clip for clip in clips if isinstance(clip.source, Path)]
    if sounds := trained_sounds(generator).union(identities(files, cache)):
        write_text(folder / _RECORD, "".join(f"{sound}\n" for sound in sorted(sounds)))


def _hashed(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _file_identity(path: Path, cache: Path) -> str:
    def read() -> str:
        return file_hash(path) if path.suffix.lower() == ".npy" else sound_identity(read_sound(path), path)

    try:
        return remembered(cache, "identity", [path], read)
    except (DivcapError, OSError):  # Whatever needs the sound names every such file at once.
        return _hashed(path.resolve())
